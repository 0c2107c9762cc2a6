package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDaemonsRefuseBadPortsAndPaths(t *testing.T) {
	for line, cause := range map[string]string{
		"agent --mesh-port 0":              "--mesh-port cannot be turned off",
		"agent --https-port 80":            "--http-port and --https-port are both 80",
		"server --http-port 70000":         "--http-port: 70000 is not a port",
		"server --no-agent --http-port 81": "concern the agent",
		"agent --volumes-dir here":         "must be an absolute path",
		"agent --cpu-class 101":            "--cpu-class must be from 0 to 100",
		"dev --https-port=-1":              "--https-port: -1 is not a port",
	} {
		var stderr strings.Builder
		args := append(strings.Fields("serviced "+line), "--listen", "127.0.0.1:0", "--data-dir", t.TempDir())
		assert.Equal(t, 2, Run(t.Context(), args, nil, io.Discard, &stderr), line)
		assert.Contains(t, stderr.String(), cause, line)
	}
}
