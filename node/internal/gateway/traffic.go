package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"sync"

	"serviced/internal/pki"
	"serviced/internal/route"
	"serviced/node/internal/edge"
	"serviced/node/internal/mesh"
)

// traffic is what a gateway serves. Only its loop calls it, but for dial and cut.
type traffic struct {
	Settings
	log    *slog.Logger
	creds  *pki.Credentials
	mesh   *mesh.Server
	dialer *mesh.Dialer
	edge   *edge.Edge
	estate estate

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
		Settings: settings, log: log, creds: creds, ended: make(chan struct{}),
		mesh: mesh.NewServer(creds, settings.HostID, changed, log), dialer: mesh.NewDialer(creds),
	}
	t.lasting, t.cut = context.WithCancel(context.Background())
	t.edge = edge.New(edge.Config{
		BindIP: t.BindIP, HTTPPort: t.HTTPPort, HTTPSPort: t.HTTPSPort, Dir: string(dir),
		Dial: t.dial, Inherit: t.estate.take, Changed: changed, Log: log,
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
	if !t.started {
		t.estate.collect()
		defer t.estate.close()
	}
	if o.Papers != nil {
		t.mesh.SetHorizon(o.Papers.Horizon)
		if err := t.creds.Replace(o.Papers.Cert); err != nil {
			t.log.Warn("cannot use the host's new certificate", "error", err)
		}
	}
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
	listener, err := t.openMeshPort()
	if err != nil {
		problem := fmt.Sprintf("other hosts cannot reach this one's instances (%v): free the port, or choose another with --mesh-port", err)
		if problem != t.meshProblem {
			t.log.Warn(problem)
		}
		t.meshProblem = problem
		return
	}
	t.listener, t.meshProblem = listener, ""
	t.log.Info("the gateway is listening", "mesh", listener.Addr())
	t.serving.Go(func() { t.mesh.Serve(t.lasting, t.listener) })
}

func (t *traffic) openMeshPort() (*net.TCPListener, error) {
	ip, _ := netip.ParseAddr(t.BindIP) // zero for all addresses
	if inherited := t.estate.take(netip.AddrPortFrom(ip, t.MeshPort)); inherited != nil {
		return inherited, nil
	}
	listener, err := new(net.ListenConfig).Listen(t.lasting, "tcp", net.JoinHostPort(t.BindIP, strconv.Itoa(int(t.MeshPort))))
	tcp, _ := listener.(*net.TCPListener)
	return tcp, err
}

// retire frees the ports, or leaves them to the estate at the path heir, and has ended close once the connections have.
func (t *traffic) retire(heir string) {
	if t.retired {
		return
	}
	t.retired = true
	t.edge.StopListening(func(listeners []*net.TCPListener) {
		if t.listener != nil {
			listeners = append(listeners, t.listener)
		}
		if heir == "" {
			return
		}
		if err := bequeath(heir, listeners); err != nil {
			t.log.Warn("cannot hand the ports to the new gateway, so they are closed for a moment", "error", err)
		}
	})
	if t.listener != nil {
		_ = t.listener.Close()
	}
	t.serving.Go(func() { t.edge.Shutdown(t.lasting) })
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
