package stacktest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func TestTheDocumentedCurlSessionWorks(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("curl is not installed")
	}
	page, err := os.ReadFile("../../../docs/api.md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)```sh\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, block)

	for _, protocol := range []string{"--http1.1", "--http2"} {
		c := startCluster(t)
		script := strings.NewReplacer(
			"/var/lib/serviced/admin.conf", `"$1"`,
			"curl -sS", "curl -sS --fail --noproxy '*' "+protocol,
		).Replace(string(block[1]))
		session := exec.CommandContext(t.Context(), "sh", "-ec", script, "sh", c.config)
		session.Dir = filepath.Join(filepath.Dir(c.save("examples/shop/shop.yaml", shop)), "..", "..")
		out, err := session.CombinedOutput()
		require.NoError(t, err, "%s", out)

		assert.Equal(t, domain.StrategyPack, read[api.Pool](c, "pool", "list", "default").Strategy)
		c.awaitStarted("web", 2)
		c.stop()
	}
}
