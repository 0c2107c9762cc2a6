package runner

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/route"
	"serviced/internal/rpc"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

const rewireRetry = 2 * time.Second

// switchboard keeps the wiring of each instance and shell up to date. It works apart from the loop,
// since one change of a route may mean a thousand files.
type switchboard struct {
	hostID     string
	onLoopback bool
	network    Network  // may be nil
	api        LocalAPI // likewise
	wake       await.Signal
	// life bounds the serving of the API.
	life context.Context
	end  context.CancelFunc

	mu     sync.Mutex
	locals []route.Local
	// edition counts the lists of locals. It is 0 until the runner knows what runs.
	edition int
	lines   map[instance.Dir]*line
	apps    map[string]*appScene
}

// appScene is a scene, and what it was made from.
type appScene struct {
	*route.Scene
	// table is the last that covered the application, or nil if none has.
	table   *route.Table
	edition int
}

// line is the wiring of one instance.
type line struct {
	dir instance.Dir
	app string
	// container is who it is to the API.
	container rpc.Container
	// note says what it asked for and does not get.
	note atomic.Value

	mu      sync.Mutex
	closed  bool
	client  route.Client       // as it was last written for
	stopAPI context.CancelFunc // nil unless it has the API
	scene   *route.Scene       // from which it was last written
	pass    *domain.Pass       // likewise
	written *route.Wiring
}

func newSwitchboard(cfg Config) *switchboard {
	b := &switchboard{
		hostID: cfg.HostID, onLoopback: onLoopback(cfg.Address), network: cfg.Network, api: cfg.API, wake: await.NewSignal(),
		lines: map[instance.Dir]*line{}, apps: map[string]*appScene{},
	}
	b.life, b.end = context.WithCancel(context.Background())
	return b
}

func newLine(dir instance.Dir, runtime domain.Runtime, spec *domain.InstanceSpec, ports driver.Ports) *line {
	container := rpc.Container{App: spec.AppID, Service: spec.ServiceID, Index: spec.Index, Shell: spec.Shell != nil}
	return &line{dir: dir, app: spec.AppID, container: container, client: route.Client{
		Service: spec.ServiceID, Path: spec.Path, Exports: spec.Exports, Imports: spec.Imports,
		Process: runtime == domain.RuntimeProcess, Given: ports.Imports,
	}}
}

func (b *switchboard) routes() (*route.Table, <-chan struct{}) {
	if b.network == nil {
		return nil, nil
	}
	return b.network.Routes()
}

func (b *switchboard) renewedPass(app string) *domain.Pass {
	if b.network == nil {
		return nil
	}
	return b.network.Pass(app)
}

// covers reports whether there are no routes of an application still to wait for.
func (b *switchboard) covers(app string) bool {
	table, _ := b.routes()
	return b.network == nil || table != nil && slices.Contains(table.Apps, app)
}

func (b *switchboard) setLocal(locals []route.Local) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.locals = locals
	b.edition++
	b.wake.Wake()
}

// scene returns the same scene for as long as nothing in it changes, and whether it knows of other hosts.
func (b *switchboard) scene(app string) (_ *route.Scene, whole bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	last := b.apps[app]
	next := &appScene{edition: b.edition}
	if table, _ := b.routes(); table != nil && slices.Contains(table.Apps, app) {
		next.table = table
	} else if last != nil { // an instance that is stopping still needs its routes
		next.table = last.table
	}
	if last == nil || last.table != next.table || last.edition != next.edition {
		next.Scene = route.NewScene(next.table, app, b.hostID, b.onLoopback, b.locals)
		if last != nil && reflect.DeepEqual(last.Scene, next.Scene) {
			next.Scene = last.Scene
		}
		b.apps[app], last = next, next
	}
	return last.Scene, last.table != nil || b.network == nil
}

// follow keeps a line up to date, in place of any other of its directory.
func (b *switchboard) follow(l *line) {
	b.drop(l.dir)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines[l.dir] = l
	b.wake.Wake()
}

// connect is follow for a supervisor that is about to start, and returns once its wiring is written.
func (b *switchboard) connect(l *line) error {
	b.follow(l)
	return b.rewire(l)
}

// drop returns once nothing more will be written to the directory.
func (b *switchboard) drop(dir instance.Dir) {
	b.mu.Lock()
	l := b.lines[dir]
	delete(b.lines, dir)
	b.mu.Unlock()
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.closed = true
		l.withdrawAPI()
	}
}

func (b *switchboard) rewire(l *line) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil
	}
	if err := b.offerAPI(l); err != nil {
		l.scene = nil // so that the note goes once this succeeds
		l.note.Store(err.Error())
		return err
	}
	scene, whole := b.scene(l.app)
	pass, client := b.renewedPass(l.app), l.client
	client.API = l.stopAPI != nil
	if scene == l.scene && pass == l.pass && client.API == l.client.API {
		return nil
	}
	if l.written == nil {
		l.written, _ = l.dir.ReadWiring() // none is as good as a damaged one
		if l.written != nil && !whole && b.usesRoutes(l.written) {
			l.written = nil // an earlier agent knew more, and to forget that would cut connections
			return nil
		}
	}
	wiring, notes := route.Wire(scene, client, l.written)
	if wiring.Pass = pass; pass == nil && l.written != nil { // an instance that is stopping keeps its last
		wiring.Pass = l.written.Pass
	}
	if !reflect.DeepEqual(wiring, l.written) {
		if err := l.dir.WriteWiring(wiring); err != nil {
			err = fmt.Errorf("the agent cannot give it its routes: %w; check the disk of the data directory", err)
			l.note.Store(err.Error())
			return err
		}
	}
	l.scene, l.pass, l.client, l.written = scene, pass, client, wiring
	l.note.Store(strings.Join(notes, "; "))
	return nil
}

func (b *switchboard) usesRoutes(wiring *route.Wiring) bool {
	for _, peer := range wiring.Peers {
		if peer.HostID != b.hostID {
			return true
		}
	}
	return len(wiring.Names) > 0
}

// message is empty for a nil line.
func (l *line) message() (note string) {
	if l != nil {
		note, _ = l.note.Load().(string)
	}
	return note
}

// run follows the routes until ctx ends. It calls changed when a note does, or the applications that the routes cover.
func (b *switchboard) run(ctx context.Context, changed func()) {
	var apps []string
	for ctx.Err() == nil {
		table, newTable := b.routes()
		if table != nil && !slices.Equal(apps, table.Apps) {
			apps = table.Apps
			changed()
		}
		began := time.Now()
		var retry <-chan time.Time
		if !b.rewireAll(ctx, changed) {
			retry = time.After(rewireRetry)
		}
		await.Pause(ctx, min(time.Since(began), time.Second)) // a stream of changes gets only part of a core
		select {
		case <-newTable:
		case <-b.wake:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

func (b *switchboard) rewireAll(ctx context.Context, changed func()) (done bool) {
	b.mu.Lock()
	lines, known := slices.Collect(maps.Values(b.lines)), b.edition > 0
	used := map[string]bool{}
	for _, l := range lines {
		used[l.app] = true
	}
	maps.DeleteFunc(b.apps, func(app string, _ *appScene) bool { return !used[app] })
	b.mu.Unlock()

	done = true
	for _, l := range lines {
		if !known || ctx.Err() != nil {
			break
		}
		before := l.message()
		done = b.rewire(l) == nil && done
		if l.message() != before {
			changed()
		}
	}
	return done
}
