package runner

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/route"
	"serviced/internal/testbed"
)

// network stands in for the routes and the gateway.
type network struct {
	mu      sync.Mutex
	table   *route.Table
	changed chan struct{}
	lists   [][]route.Local
	// drains has the standing of each instance when it was asked to drain. None ends before idle is closed.
	drains map[string]route.Standing
	idle   chan struct{}
}

func (n *network) Routes() (*route.Table, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.table, n.changed
}

func (*network) Pass(string) *domain.Pass { return nil }

func (n *network) SetLocal(locals []route.Local) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lists = append(n.lists, locals)
}

func (n *network) Drain(ctx context.Context, key string) {
	standing := n.local(key).Standing
	n.mu.Lock()
	n.drains[key] = standing
	n.mu.Unlock()
	select {
	case <-n.idle:
	case <-ctx.Done():
	}
}

func (n *network) set(table *route.Table) {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.changed)
	n.table, n.changed = table, make(chan struct{})
}

// forget returns the lists so far.
func (n *network) forget() (lists [][]route.Local) {
	n.mu.Lock()
	defer n.mu.Unlock()
	lists, n.lists = n.lists, nil
	return lists
}

func (n *network) local(key string) route.Local {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.lists) > 0 {
		for _, local := range n.lists[len(n.lists)-1] {
			if local.Key == key {
				return local
			}
		}
	}
	return route.Local{}
}

func tableOf(services ...*route.Service) *route.Table {
	table := &route.Table{Services: map[string]*route.Service{}, Outline: route.Outline{Apps: []string{"app"}}}
	for _, s := range services {
		table.Services[s.ID] = s
	}
	return table
}

// connect gives the host a network.
func (h *host) connect(table *route.Table) *network {
	n := &network{table: table, changed: make(chan struct{}), drains: map[string]route.Standing{}, idle: make(chan struct{})}
	h.halt()
	h.config.Network = n
	h.boot()
	return n
}

func (h *host) wiring(key string) *route.Wiring {
	wiring, err := h.runner.dir(slotID{runtime: h.runtime, key: key}).ReadWiring()
	require.NoError(h.t, err)
	return wiring
}

// greeter exports db, and says hello to whoever connects.
func greeter(t *testing.T) domain.InstanceSpec {
	_, err := testbed.Program("busybox", "busybox-static")
	testbed.Require(t, err)
	return domain.InstanceSpec{
		Command:      `mkdir -p www; echo hello > www/index.html; exec busybox httpd -f -h www -p $BIND$SERVICED_PORT_MAIN_DB`,
		Exports:      []domain.Export{{Name: "main-db", Application: "db", Port: 5432}},
		HealthChecks: map[string]domain.HealthCheck{"tcp": {TCP: "5432", Interval: 0.2}, "http": {HTTP: "http://127.0.0.1:5432/", Interval: 0.2}},
	}
}

func (h *host) addGreeter() string {
	spec := greeter(h.t)
	if h.runtime == domain.RuntimeProcess {
		spec.Environment = []string{"BIND=127.0.0.1:"}
	}
	return h.add(spec)
}

var importDB = []domain.Import{{Name: "db", Pattern: "db", Port: 6000}}

const fetchDB = `until busybox wget -qO- http://127.0.0.1:$SERVICED_IMPORT_DB/ 2>/dev/null; do sleep 0.1; done`

func TestImportsFollowWhatRunsOnTheHost(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		n := h.connect(tableOf())
		server := h.addGreeter()
		client := h.add(domain.InstanceSpec{Command: fetchDB + "; " + forever, Imports: importDB})
		before := h.awaitHealth(server, domain.Healthy)
		require.NotEmpty(t, before.IP)
		require.Len(t, before.Offers, 1)
		assert.Equal(t, h.runtime == domain.RuntimeProcess, before.Offers[0].Actual >= firstPort)
		listed := route.Local{Key: server, App: "app", Service: "svc1", IP: before.IP, Standing: route.Healthy, Offers: before.Offers}
		assert.Equal(t, listed, n.local(server))
		h.awaitOutput(client, "hello")

		shell := h.shell(domain.InstanceSpec{AppID: "app", Imports: importDB, Exports: []domain.Export{{Name: "own", Port: 6000}}},
			domain.Task{Args: []string{"sh", "-c", fetchDB + "; echo $SERVICED_PORT_OWN"}})
		assert.Equal(t, "hello\n\n", shell.exits(0))

		h.halt()
		n.forget()
		h.boot()
		assert.Contains(t, n.forget()[0], listed, "a new agent unlists nothing")

		h.edit(func() { h.work.Assignments[0].Paused = true })
		h.await(server, domain.InstancePaused)
		assert.Equal(t, route.Unready, n.local(server).Standing)
		h.eventually("the client hears", func() bool { return h.wiring(client).Peers[h.config.HostID+"/"+server].Standing == route.Unready })

		close(n.idle)
		h.order(server, domain.OrderStop)
		assert.Empty(t, h.await(server, domain.InstanceStopped).IP)
		assert.Zero(t, n.local(server))
		h.eventually("the client keeps only its listener", func() bool {
			wiring := h.wiring(client)
			return len(wiring.Peers) == 0 && len(wiring.Listeners) == 1
		})
	})
}

func TestStopWaitsForTheDrain(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		n := h.connect(tableOf())
		kept, dying := newSleeper(), newSleeper()
		ordered, dropped := h.add(command(string(kept))), h.add(command(string(dying)))
		h.await(ordered, domain.InstanceStarted)
		h.await(dropped, domain.InstanceStarted)
		h.order(ordered, domain.OrderStop)
		h.drop(dropped)
		assert.NotEmpty(t, h.await(ordered, domain.InstanceStopping, "draining").IP)
		assert.Len(t, kept.pids(), 1)

		// What has died has nothing to drain.
		h.signalSupervisor(dying, syscall.SIGKILL)
		h.eventually("it is removed", func() bool {
			_, err := os.Stat(string(h.runner.dir(slotID{runtime: h.runtime, key: dropped})))
			return os.IsNotExist(err)
		})

		close(n.idle)
		h.await(ordered, domain.InstanceStopped)
		assert.Empty(t, kept.pids())
		h.halt()
		assert.Equal(t, map[string]route.Standing{ordered: route.Leaving, dropped: route.Leaving}, n.drains)
	})
}

func TestRoutesAreAwaitedAndNeverForgotten(t *testing.T) {
	t.Parallel()
	h := newHost(t, domain.RuntimeProcess)
	n := h.connect(nil)
	key := h.add(domain.InstanceSpec{Command: forever, Imports: []domain.Import{{Name: "db", Pattern: "db.*"}}})
	h.await(key, domain.InstanceStarted) // though no routes ever came
	assert.True(t, slices.ContainsFunc(h.history(), func(r domain.Report) bool { return r.Instances[key].Message == waitsForRoutes }))

	far := &route.Service{ID: "db", App: "app", Backends: []route.Backend{{
		HostID: "far", Key: "db-0-1", Mesh: "127.0.0.1:1", IP: loopback,
		Offers: []domain.Offer{{Application: "db1", Port: 1}, {Application: "db2", Port: 2}},
	}}}
	n.set(tableOf(far))
	h.await(key, domain.InstanceStarted, "leads to db1 and not to db2")
	known := h.wiring(key)
	require.Len(t, known.Peers, 1)

	h.halt()
	n.set(nil)
	h.boot()
	h.awaitHealth(h.addGreeter(), domain.Healthy)
	assert.Equal(t, known, h.wiring(key))
	n.set(tableOf())
	h.eventually("the routes are followed again", func() bool { return h.wiring(key).Peers["far/db-0-1"] == route.Peer{} })
}

func TestProcessKeepsItsPortUnlessThatIsTaken(t *testing.T) {
	t.Parallel()
	h := newHost(t, domain.RuntimeProcess)
	sleep := newSleeper()
	key := h.add(domain.InstanceSpec{
		Command: "echo port $SERVICED_PORT_WEB; exec " + string(sleep),
		Exports: []domain.Export{{Name: "web", Port: 80, HostPort: domain.HostPort{Port: 80}}},
		Imports: []domain.Import{{Name: "zk", Pattern: "zk", All: true, VirtualAddress: "zk:1"}},
	})
	port := h.await(key, domain.InstanceStarted, "without HostPort, VirtualAddress, import_all").Offers[0].Actual
	var neighbour portBook
	assert.False(t, neighbour.reserve("theirs", port), "though nothing listens on it")

	h.halt()
	h.boot()
	h.signalSupervisor(sleep, syscall.SIGKILL)
	assert.Equal(t, port, h.awaitRestart(key, 1).Offers[0].Actual)

	squatter, err := net.Listen("tcp", fmt.Sprint(loopback, ":", port))
	require.NoError(t, err)
	defer squatter.Close()
	h.signalSupervisor(sleep, syscall.SIGKILL)
	moved := h.awaitRestart(key, 2).Offers[0].Actual
	assert.NotEqual(t, port, moved)
	h.awaitOutput(key, fmt.Sprint("port ", moved))
}
