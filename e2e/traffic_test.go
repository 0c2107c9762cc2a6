//go:build e2e && linux

package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

// toolsImage has busybox, Debian's Redis and the program in ./peer.
const toolsImage = "tools:e2e"

var toolsFiles = sync.OnceValues(func() ([]testbed.ImageFile, error) {
	busybox, busyboxErr := testbed.BusyboxFiles()
	redis, redisErr := testbed.ProgramFiles("redis-server", "redis-server")
	peer, peerErr := os.ReadFile(filepath.Join(bin, "peer"))
	return slices.Concat(busybox, redis, []testbed.ImageFile{{Path: "bin/peer", Mode: 0o755, Data: peer}}), errors.Join(busyboxErr, redisErr, peerErr)
})

// loadTools gives each engine the image, once in the life of its lab.
func (c *cluster) loadTools() {
	c.t.Helper()
	files, err := toolsFiles()
	testbed.Require(c.t, err)
	for _, host := range c.lab.hosts {
		if _, err := host.engine.Client().ImageInspect(c.t.Context(), toolsImage); err != nil {
			require.NoError(c.t, host.engine.ImportImage(toolsImage, files))
		}
	}
}

// peer defines a service whose instances answer "VERSION INDEX" on port 8080, which they export as http with the given keys.
func (o *operator) peer(name string, instances int, version string, export, more keys) keys {
	endpoint := keys{"Name": "http", "Purpose": "export", "Application": name, "PortNumber": 8080}
	maps.Copy(endpoint, export)
	definition := o.service(name, instances, keys{
		"ImageID": toolsImage, "Command": "peer 8080 " + version, "Endpoints": []keys{endpoint},
		"HealthChecks": keys{"page": keys{"HTTP": ":8080/health", "Interval": 0.25}},
	})
	maps.Copy(definition, more)
	return definition
}

// only is the one container of a service.
func (c *cluster) only(service string) (found instance) {
	c.t.Helper()
	eventually(c.t, service+" has one container", func() error {
		all := c.containers().of(service)
		if len(all) == 1 {
			found = all[0]
		}
		return expect(found.ip != "", "it has %v", all)
	})
	return found
}

// inside is a container's network.
func (c *cluster) inside(i instance) *testbed.Namespace {
	c.t.Helper()
	network, err := testbed.NamespaceOf(c.inspect(i).State.Pid)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { network.Close() })
	return network
}

// A visitor makes HTTP requests from some network, and sends them all to one address.
type visitor struct{ http.Client }

func visit(from *testbed.Namespace, address string) *visitor {
	return &visitor{http.Client{Timeout: prompt, Transport: &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return from.DialContext(ctx, network, address)
		},
	}}}
}

func (v *visitor) do(method, url, body string) (string, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	return v.send(request)
}

func (v *visitor) send(request *http.Request) (string, error) {
	reply, err := v.Do(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	return string(page), errors.Join(err, expect(reply.StatusCode == http.StatusOK, "%s: %s", reply.Status, page))
}

// get uses a connection of its own.
func (v *visitor) get(url string) (string, error) {
	defer v.CloseIdleConnections()
	return v.do(http.MethodGet, url, "")
}

func (c *cluster) awaitPage(v *visitor, url, words string) {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("%s says %q", url, words), func() error {
		page, err := v.get(url)
		return errors.Join(err, expect(strings.Contains(page, words), "it says %q", page))
	})
}

// load posts on keep-alive connections, until the function that it returns is called. That requires that no
// request failed, and gives the answers. A client never sends a POST twice, so nothing hides a failure.
func (c *cluster) load(from *testbed.Namespace, address, url string) func() map[string]int {
	return c.loadWith(from, address, url, true, true, true)
}

// loadWith has a client for each of keepAlive, which says whether that keeps its connection.
func (c *cluster) loadWith(from *testbed.Namespace, address, url string, keepAlive ...bool) func() map[string]int {
	var stopped atomic.Bool
	var all sync.WaitGroup
	var mu sync.Mutex
	var failures []error
	answers := map[string]int{}
	for _, keep := range keepAlive {
		all.Go(func() {
			v := visit(from, address)
			v.Transport.(*http.Transport).DisableKeepAlives = !keep
			defer v.CloseIdleConnections()
			for !stopped.Load() {
				answer, err := v.do(http.MethodPost, url+"/slow", "an order")
				mu.Lock()
				if answers[answer]++; err != nil {
					failures = append(failures, fmt.Errorf("at %s: %w", time.Now().Format("15:04:05.000"), err))
					stopped.Store(true)
				}
				mu.Unlock()
			}
		})
	}
	stop := func() { stopped.Store(true); all.Wait() }
	c.t.Cleanup(stop)
	return func() map[string]int {
		c.t.Helper()
		stop()
		require.NoError(c.t, errors.Join(failures...), "requests to %s at %s", url, address)
		require.NotEmpty(c.t, answers)
		return answers
	}
}

// A line is an established connection that is spoken to line by line.
type line struct {
	net.Conn
	*bufio.Reader
}

func dialLine(from *testbed.Namespace, address string) (*line, error) {
	ctx, cancel := context.WithTimeout(context.Background(), prompt)
	defer cancel()
	conn, err := from.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &line{conn, bufio.NewReader(conn)}, nil
}

func (l *line) say(text string) (string, error) {
	_ = l.SetDeadline(time.Now().Add(prompt))
	if _, err := fmt.Fprint(l.Conn, text, "\r\n"); err != nil {
		return "", err
	}
	answer, err := l.ReadString('\n')
	return strings.TrimSpace(answer), err
}

func sayOnce(from *testbed.Namespace, address, text string) (string, error) {
	l, err := dialLine(from, address)
	if err != nil {
		return "", err
	}
	defer l.Close()
	return l.say(text)
}
