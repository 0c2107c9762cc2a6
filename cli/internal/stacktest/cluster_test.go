// Package stacktest drives the CLI and the REST API against a whole cluster, run by serviced dev.
package stacktest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/cli"
	"serviced/cli/internal/conf"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/node"
)

const (
	patience = time.Minute
	poll     = 50 * time.Millisecond
)

const shop = `Name: shop
Description: A test
Services:
  - Name: shop
    Services:
      - Name: web
        Command: echo out {{.InstanceID}}; echo err >&2; exec sleep 600
        Instances: {Min: 0, Max: 4, Default: 2}
        RAMCommitment: 1M
      - Name: webhook
        Command: exec sleep 600
        Instances: 1
      - Name: crasher
        Command: exit 3
        Instances: 1
        Launch: manual
`

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "supervise" {
		os.Exit(node.Supervise(os.Args[2:]))
	}
	if len(os.Args) > 1 && os.Args[1] == domain.LoadWorkerCommandWord {
		cli.Main()
	}
	os.Exit(m.Run())
}

// output can be read while a command writes to it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type cluster struct {
	t      *testing.T
	config string
	log    *output
	stop   func()
}

func startCluster(t *testing.T) *cluster {
	if runtime.GOOS != "linux" {
		t.Skip("hosts run only on Linux")
	}
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(context.Background())
	var log output
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		args := []string{"serviced", "dev", "--hosts", "2", "--runtime", "process", "--data-dir", dir, "--listen", "127.0.0.1:0"}
		assert.Zero(t, cli.Run(ctx, args, strings.NewReader(""), &log, &log))
	}()
	c := &cluster{t: t, config: filepath.Join(dir, conf.AdminFile), log: &log, stop: func() { cancel(); <-ended }}
	t.Cleanup(func() {
		if c.stop(); t.Failed() {
			t.Log(log.String())
		}
	})
	c.await("the cluster is ready", func() bool {
		select {
		case <-ended:
			require.FailNow(t, "serviced dev ended")
		default:
		}
		_, err := os.Stat(c.config)
		return err == nil && read[[]api.Pool](c, "pool", "list")[0].HostsUp == 2
	})
	return c
}

// await checks on the test's own goroutine, so that the condition may fail the test.
func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(poll) {
		require.True(c.t, time.Now().Before(deadline), "timed out waiting until %s", what)
	}
}

type outcome struct {
	code           int
	stdout, stderr string
}

func (c *cluster) feed(stdin string, args ...string) outcome {
	var stdout, stderr output
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	code := cli.Run(ctx, append([]string{"serviced", "--config-file", c.config}, args...), strings.NewReader(stdin), &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

func (c *cluster) run(args ...string) outcome { return c.feed("", args...) }

// running is a command that has been left to run.
type running struct {
	c         *cluster
	stderr    output
	code      chan int
	interrupt context.CancelFunc
}

func (c *cluster) begin(args ...string) *running { return c.beginWith(strings.NewReader(""), args...) }

func (c *cluster) beginWith(stdin io.Reader, args ...string) *running {
	ctx, cancel := context.WithCancel(c.t.Context())
	r := &running{c: c, code: make(chan int, 1), interrupt: cancel}
	go func() {
		r.code <- cli.Run(ctx, append([]string{"serviced", "--config-file", c.config}, args...), stdin, io.Discard, &r.stderr)
	}()
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Logf("%q said:\n%s", args, &r.stderr)
		}
	})
	return r
}

func (r *running) awaitSaying(text string) {
	r.c.t.Helper()
	r.c.await("the command says "+text, func() bool {
		ended, said := len(r.code) > 0, strings.Contains(r.stderr.String(), text)
		require.True(r.c.t, said || !ended, "it ended without saying %s", text)
		return said
	})
}

func (r *running) ends(code int, saying string) {
	r.c.t.Helper()
	r.c.await("the command ends", func() bool { return len(r.code) > 0 })
	assert.Equal(r.c.t, code, <-r.code)
	assert.Contains(r.c.t, r.stderr.String(), saying)
}

// ok is the result of a command that must succeed.
func (c *cluster) ok(args ...string) string {
	c.t.Helper()
	got := c.run(args...)
	require.Zero(c.t, got.code, "%q: %s", args, got.stderr)
	return strings.TrimSuffix(got.stdout, "\n")
}

// fails checks that a command exits with the code, gives the cause and prints no result.
func (c *cluster) fails(code int, cause string, args ...string) {
	c.t.Helper()
	got := c.run(args...)
	assert.Equal(c.t, code, got.code, "%q: %s", args, got.stderr)
	assert.Contains(c.t, got.stderr, cause, "%q", args)
	assert.Empty(c.t, got.stdout, "%q", args)
}

func read[T any](c *cluster, args ...string) T {
	c.t.Helper()
	var value T
	require.NoError(c.t, json.Unmarshal([]byte(c.ok(append(args, "--json")...)), &value))
	return value
}

func (c *cluster) save(name, content string) string {
	path := filepath.Join(c.t.TempDir(), name)
	c.write(path, content)
	return path
}

func (c *cluster) write(path, content string) {
	require.NoError(c.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(c.t, os.WriteFile(path, []byte(content), 0o600))
}

// deployShop deploys it as prod, and returns the application's ID.
func (c *cluster) deployShop(flags ...string) string {
	c.t.Helper()
	id := c.ok("template", "add", c.save("shop.yaml", shop))
	return c.ok(append([]string{"template", "deploy", id, "default", "prod"}, flags...)...)
}

func (c *cluster) service(name string) domain.Service {
	c.t.Helper()
	return read[domain.Service](c, "service", "list", name)
}

func (c *cluster) instances(name string) []api.Instance {
	c.t.Helper()
	for _, service := range read[[]api.ServiceStatus](c, "service", "status", name) {
		if service.Name == name {
			return service.Status
		}
	}
	require.FailNow(c.t, "no status for "+name)
	return nil
}

// awaitStarted waits until exactly so many instances exist, and all run.
func (c *cluster) awaitStarted(name string, count int) (instances []api.Instance) {
	c.t.Helper()
	c.await(name+" has settled", func() bool {
		instances = c.instances(name)
		for _, instance := range instances {
			if instance.State != domain.InstanceStarted {
				return false
			}
		}
		return len(instances) == count
	})
	return instances
}
