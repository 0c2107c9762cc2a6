package stacktest

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// delivered runs a service that names the secret, and returns the value that it got.
func (c *cluster) delivered(name string) string {
	c.t.Helper()
	copied := filepath.Join(c.t.TempDir(), "value")
	c.applyAndWait(site(`printf %s "$VALUE" > `+copied+"{{.InstanceID}}; "+idle,
		"HealthChecks: {copied: {Script: 'test -s "+copied+"0', Interval: 0.2}}",
		"Update: {BatchSize: 2}",
		"Secrets: [{Name: "+name+", Variable: VALUE}]"))
	value, err := os.ReadFile(copied + "0")
	require.NoError(c.t, err)
	return string(value)
}

func TestSecretsArriveAndNeverShow(t *testing.T) {
	c := startCluster(t)
	const value = "correct-horse-battery"
	var said strings.Builder
	say := func(code int, stdin string, args ...string) outcome {
		got := c.feed(stdin, args...)
		assert.Equal(t, code, got.code, "%q: %s", args, got.stderr)
		said.WriteString(got.stdout + got.stderr)
		return got
	}
	assert.Contains(t, say(0, "", "secret", "list").stderr, "no secrets found")
	assert.Equal(t, "piped\n", say(0, value+"\n", "secret", "set", "piped").stdout)
	say(0, value+"\n", "secret", "set", "exact", "-", "--exact")
	say(0, "", "secret", "set", "filed", c.save("value", value+"\n"))
	assert.Equal(t, []string{value + "\n", value + "\n", value}, []string{c.delivered("exact"), c.delivered("filed"), c.delivered("piped")})
	assert.Regexp(t, `\npiped +\S+ +site/site/web\n`, say(0, "", "secret", "list").stdout)

	assert.Contains(t, say(1, "", "secret", "set", "slip", value).stderr, "never an argument")
	assert.Contains(t, say(2, "", "secret", "set", "slip="+value).stderr, "never an argument")
	assert.Contains(t, say(1, "\n", "secret", "set", "empty").stderr, "is empty")
	assert.Contains(t, say(1, strings.Repeat("x", domain.MaxSecretBytes)+"\r\nx", "secret", "set", "long").stderr, "256 KiB")
	assert.Contains(t, say(1, value, "secret", "set", "../odd name").stderr, "odd name")
	assert.Contains(t, say(1, "", "secret", "remove", "piped").stderr, "site/site/web")
	assert.Contains(t, say(1, "", "secret", "rm", "absent").stderr, "absent")
	assert.Len(t, read[[]api.Secret](c, "secret", "list"), 3)

	// With --json these print the replies whole.
	for _, line := range []string{
		"status", "secret list", "service list", "service list web", "service status web", "service why web", "service logs web/0",
		"service variable list web", "service config list web", "history site", "history site 3", "revert site --dry-run", "host list",
	} {
		say(0, "", strings.Fields(line)...)
		say(0, "", strings.Fields(line+" --json")...)
	}
	assert.Equal(t, "exact\nfiled\n", say(0, "", "secret", "remove", "exact", "filed").stdout)
	for _, spelling := range []string{value, base64.StdEncoding.EncodeToString([]byte(value))} {
		assert.NotContains(t, said.String(), spelling)
		assert.NotContains(t, c.log.String(), spelling)
	}
}
