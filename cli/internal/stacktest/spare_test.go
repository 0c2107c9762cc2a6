package stacktest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
)

func TestAVolumeThatARollbackSetAsideIsMadeLiveAgain(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.ok("apply", c.save("v1.yaml", ledger), "--wait")
	c.awaitOutput("ledger", "v1 has 100")
	good := c.ok("snapshot", "add", "bank")
	c.ok("apply", c.save("v2.yaml", strings.NewReplacer("books", "later", "100", "7", "v1", "v2").Replace(ledger)), "--wait")
	c.awaitOutput("ledger", "v2 has 7")

	back := c.run("snapshot", "rollback", good, "--force-restart")
	require.Zero(t, back.code, back.stderr)
	var volumes []api.Volume
	c.await("the verified copy is deleted", func() bool { volumes = read[[]api.Volume](c, "volume", "list"); return len(volumes) == 2 })
	spare := fmt.Sprintf("later@%d", volumes[1].Generation)
	assert.Contains(t, back.stderr, spare)

	c.ok("apply", c.save("v3.yaml", strings.NewReplacer("books", "later", "v1", "v3").Replace(ledger)), "--wait")
	c.awaitOutput("ledger", "v3 has 100")
	assert.Contains(t, c.ok("volume", "restore", "bank:"+spare), "is now the live copy")
	c.awaitOutput("ledger", "v3 has 7")
}
