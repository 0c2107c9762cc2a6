package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"serviced/internal/pki"
	"serviced/internal/route"
	"serviced/node/internal/edge"
	"serviced/node/internal/mesh"
)

// edgeCloses is ample for an edge to close its listeners, which it does first but does not tell of.
const edgeCloses = 10 * time.Millisecond

// traffic is what a gateway serves. Only its loop calls it, but for dial and cut.
type traffic struct {
	Settings
	log    *slog.Logger
	mesh   *mesh.Server
	dialer *mesh.Dialer
	edge   *edge.Edge

	table            *route.Table
	locals           []route.Local
	started, retired bool
	listener         *net.TCPListener
	meshProblem      string

	lasting context.Context // until cut
	cut     context.CancelFunc
	serving sync.WaitGroup
	ended   chan struct{}
}

func newTraffic(settings Settings, dir directory, changed func(), log *slog.Logger) (*traffic, error) {
	creds, err := pki.LoadCredentials(settings.CA, settings.Cert, settings.Key)
	if err != nil {
		return nil, err
	}
	t := &traffic{
		Settings: settings, log: log, ended: make(chan struct{}),
		mesh: mesh.NewServer(creds, settings.HostID, changed, log), dialer: mesh.NewDialer(creds),
	}
	t.lasting, t.cut = context.WithCancel(context.Background()) // serve calls cut
	t.edge = edge.New(edge.Config{
		BindIP: t.BindIP, HTTPPort: t.HTTPPort, HTTPSPort: t.HTTPSPort, Dir: string(dir), Dial: t.dial, Changed: changed, Log: log,
	})
	return t, nil
}

func (t *traffic) dial(ctx context.Context, b *route.Backend, port uint16) (net.Conn, error) {
	request := mesh.Request{Key: b.Key, Port: port}
	switch {
	case b.HostID == t.HostID:
		return t.mesh.DialPublic(ctx, request)
	case b.Mesh == "":
		return nil, errors.New("its host's gateway is not listening")
	default:
		return t.dialer.Dial(ctx, b.Mesh, b.HostID, request)
	}
}

func (t *traffic) update(o order) {
	if o.Routes != nil {
		if o.Whole || t.table == nil {
			t.table = &route.Table{}
		}
		t.table = t.table.With(*o.Routes)
	}
	if o.Locals != nil {
		t.locals = *o.Locals
	}
	if o.Routes != nil || o.Locals != nil {
		t.share()
	}
	if !t.started {
		t.started = true
		t.listen()
	}
}

func (t *traffic) share() {
	if t.table == nil {
		t.mesh.Update(&route.Table{}, t.locals)
		return
	}
	t.mesh.Update(t.table, t.locals)
	if !t.NoEdge {
		t.edge.Update(overlay(t.table, t.HostID, t.locals))
	}
}

// listen takes the mesh port, if that is still to be done.
func (t *traffic) listen() {
	if !t.started || t.retired || t.listener != nil {
		return
	}
	listener, err := new(net.ListenConfig).Listen(t.lasting, "tcp", net.JoinHostPort(t.BindIP, strconv.Itoa(int(t.MeshPort))))
	if err != nil {
		problem := fmt.Sprintf("other hosts cannot reach this one's instances (%v): free the port, or choose another with --mesh-port", err)
		if problem != t.meshProblem {
			t.log.Warn(problem)
		}
		t.meshProblem = problem
		return
	}
	t.listener, _ = listener.(*net.TCPListener)
	t.meshProblem = ""
	t.log.Info("the gateway is listening", "mesh", listener.Addr())
	t.serving.Go(func() { t.mesh.Serve(t.lasting, t.listener) })
}

// retire frees the ports, and has ended close once the connections have.
func (t *traffic) retire() {
	if t.retired {
		return
	}
	t.retired = true
	if t.listener != nil {
		_ = t.listener.Close()
	}
	t.serving.Go(func() { t.edge.Shutdown(t.lasting) })
	time.Sleep(edgeCloses)
	go func() {
		t.serving.Wait()
		close(t.ended)
	}()
}

func (t *traffic) status() status {
	now := status{Routed: t.table != nil, Retired: t.retired, Drained: t.mesh.Drained()}
	if t.listener != nil {
		bound, _ := t.listener.Addr().(*net.TCPAddr)
		now.MeshPort = uint16(bound.Port)
	}
	if t.meshProblem != "" {
		now.Problems = append(now.Problems, t.meshProblem)
	}
	now.Started, now.Problems = t.started, append(now.Problems, t.edge.Problems()...)
	return now
}
