//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// serve is shell text that answers HTTP with a version. It is slow to begin, so that not waiting for health shows.
func serve(version string) string {
	return "sleep 0.7; echo " + version + " >/tmp/index.html; httpd -p 8080 -h /tmp"
}

// server defines a service whose instances serve a version, and are healthy once they do.
func (o *operator) server(name string, instances int, version string, more keys) keys {
	definition := o.service(name, instances, keys{
		"Command":      o.script(serve(version)),
		"HealthChecks": keys{"page": keys{"HTTP": ":8080/", "Interval": 0.25}},
	})
	maps.Copy(definition, more)
	return definition
}

// ask returns the version that an instance serves to its host, or "" if it serves none.
func (c *cluster) ask(i instance) string {
	if i.ip == "" {
		return ""
	}
	host := c.lab.hosts[slices.IndexFunc(c.lab.hosts, func(m *machine) bool { return m.name == i.host })]
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		// Nothing refuses a connection to a container that has just gone.
		ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		return host.network.DialContext(ctx, network, address)
	}
	client := http.Client{Timeout: prompt, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	reply, err := client.Get("http://" + net.JoinHostPort(i.ip, "8080"))
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		return ""
	}
	return strings.TrimSpace(string(page))
}

// serves checks that a service has a container for each of the versions, in order of index, and that each serves its own.
func (c *cluster) serves(service string, versions ...string) error {
	c.t.Helper()
	all := c.containers().of(service)
	var answers []string
	for _, i := range all {
		answers = append(answers, c.ask(i))
	}
	return errors.Join(all.are(len(versions)), expect(slices.Equal(answers, versions), "%v serve %q", all, answers))
}

func (c *cluster) awaitServing(service string, versions ...string) instances {
	c.t.Helper()
	eventually(c.t, fmt.Sprint(service, " serves ", versions), func() error { return c.serves(service, versions...) })
	return c.containers().of(service)
}

// A census holds, by service, the indexes of the instances that have answered.
type census map[string]map[int]bool

func (c *cluster) count(into census) error {
	all, err := c.listContainers()
	for _, i := range all {
		if !into[i.service][i.index] && c.ask(i) != "" {
			if into[i.service] == nil {
				into[i.service] = map[int]bool{}
			}
			into[i.service][i.index] = true
		}
	}
	return err
}

// watchServing asks every container again and again, until the function that it returns is called.
// For each service that served at first, that gives the fewest instances that served at once.
func (c *cluster) watchServing() func() map[string]int {
	c.t.Helper()
	first, fewest := census{}, map[string]int{}
	require.NoError(c.t, errors.Join(c.count(first), c.count(first)))
	for service, indexes := range first {
		fewest[service] = len(indexes)
	}
	ctx, stop := context.WithCancel(c.t.Context())
	done := make(chan error, 1)
	go func() {
		var err error
		for ; err == nil && ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			now := census{}
			err = c.count(now)
			for service := range fewest {
				if len(now[service]) < fewest[service] {
					// A round takes time: it may have been too early for a successor, and then too late for its predecessor.
					err = errors.Join(err, c.count(now))
				}
				fewest[service] = min(fewest[service], len(now[service]))
			}
		}
		done <- err
	}()
	return func() map[string]int {
		c.t.Helper()
		stop()
		require.NoError(c.t, <-done)
		return fewest
	}
}
