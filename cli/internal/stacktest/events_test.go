package stacktest

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/cli"
)

const noisy = `Name: noisy
Services:
  - Name: noisy
    Services:
      - Name: db
        Command: printf 'ready \033]0;title\007\n'; echo connection refused >&2; exit 3
        Instances: 1
      - Name: db2
        Command: echo ready too; exec sleep 600
        Instances: 1
`

func TestEventsAndOutputOutliveTheirService(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	var followed output
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	code := make(chan int, 1)
	go func() {
		code <- cli.Run(ctx, []string{"serviced", "--config-file", c.config, "events", "-f"}, strings.NewReader(""), &followed, io.Discard)
	}()
	c.ok("apply", c.save("noisy.yaml", noisy))
	c.await("the exit is followed", func() bool { return strings.Contains(followed.String(), "noisy/noisy/db/0 has exited on host") })
	for _, text := range []string{"title", "refused", "too"} {
		c.await("a line with "+text+" has arrived", func() bool { return c.ok("log", "search", text) != "" })
	}
	c.ok("service", "stop", "noisy/noisy/db", "--sync")
	c.ok("service", "remove", "noisy/noisy/db")
	interrupt()
	assert.Zero(t, <-code)
	assert.Equal(t, 1, strings.Count(followed.String(), "noisy/noisy was deployed"))

	const removed = "noisy/noisy/db" // which is also part of a live service's path
	assert.Contains(t, c.ok("events", removed+"/0", "--level", "error", "--type", "instance.exited", "--since", "1h", "-n", "1"), "exit code 3")
	assert.NotContains(t, c.ok("events", removed), "db2")
	assert.Empty(t, c.ok("events", "--until", "1h"))
	assert.Contains(t, c.ok("events", "--user", "token admin"), "service.remove")
	assert.Contains(t, c.ok("log", "search", "ready", "--service", removed), `noisy/noisy/db/0 stdout | ready \x1b]0;title\a`)
	assert.Contains(t, c.ok("log", "search", "--json", "-n", "1", "--", "ready", "-title"), `"Message":"ready too"`)
	assert.Contains(t, c.ok("log", "status"), "sqlite")

	dir := t.TempDir()
	file := c.ok("log", "export", "--service", removed, "--service", "noisy/noisy", "--group-by", "service", "--out", dir)
	left, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{file}, left)
	c.fails(1, "file exists", "log", "export", "--out", file)
	require.NoError(t, os.Remove(file))
	c.fails(1, "no lines match", "log", "export", "--service", "noisy/noisy", "--no-children", "--out", file)
	assert.NoFileExists(t, file)

	c.fails(2, "the levels are", "events", "--level", "fatal")
	c.fails(2, "neither an age", "events", "--since", "yesterday")
	c.fails(2, "--from is after --to", "log", "export", "--from", "2026.02.01", "--to", "2026.01.31")
	c.fails(1, "not found", "events", "no/such/service")
	c.fails(1, "not found", "log", "search", "--host", "nowhere")
}
