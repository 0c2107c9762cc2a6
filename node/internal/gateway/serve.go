package gateway

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"serviced/internal/await"
)

const (
	lookEvery = time.Second
	// quitGrace lets requests under way finish.
	quitGrace = time.Second
)

// gateway is the state of one gateway's loop.
type gateway struct {
	edition string
	dir     directory
	changed await.Signal
	traffic *traffic
	quiet   *quieter
	keeper  *keeper

	agent *line[order, status] // nil while it is away
	told  *status
}

// serve is a gateway from its start to its end, which is when it has retired and its connections have ended.
func serve(ctx context.Context, socket string, control net.Listener, log *slog.Logger) error {
	defer control.Close()
	dir := directory(filepath.Dir(socket))
	own, err := os.Stat(socket)
	if err != nil {
		return err
	}
	var start launch
	if err := settingsFormat.ReadFile(dir.launchFile(), &start); err != nil {
		return err
	}
	g := &gateway{edition: start.Edition, dir: dir, changed: await.NewSignal()}
	if g.traffic, err = newTraffic(start.Settings, dir, g.changed.Wake, log); err != nil {
		return fmt.Errorf("cannot read %s: %w", dir.launchFile(), err)
	}
	if err := g.traffic.estate.open(estateOf(socket)); err != nil {
		log.Warn("cannot take over an older gateway's sockets, so its ports will be closed for a moment", "error", err)
	}
	defer g.traffic.estate.close()
	g.quiet = &quieter{quiesce: g.traffic.edge.Quiesce, changed: g.changed.Wake}
	g.keeper = &keeper{hostID: start.HostID, log: log}
	defer g.keeper.set(false)
	defer g.hangUp()
	defer g.traffic.cut()

	agents, done := make(chan net.Conn), make(chan struct{})
	defer close(done)
	go accept(control, agents, done)
	look := time.NewTicker(lookEvery)
	defer look.Stop()
	for stopping := ctx.Done(); ; g.report() {
		var orders <-chan order
		if g.agent != nil {
			orders = g.agent.heard
		}
		select {
		case conn := <-agents:
			g.hangUp()
			g.agent = newLine[order, status](conn)
		case next, ok := <-orders:
			if ok {
				g.obey(next)
			} else {
				g.hangUp()
			}
		case <-g.changed:
		case <-look.C:
			// No agent could find it again.
			if now, err := os.Stat(socket); errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(own, now) {
				g.obey(order{Quit: true})
			}
			g.traffic.listen()
		case <-stopping:
			stopping = nil
			g.obey(order{Quit: true})
		case <-g.traffic.ended:
			return nil
		}
	}
}

func accept(control net.Listener, agents chan<- net.Conn, done <-chan struct{}) {
	for {
		conn, err := control.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, for now
			time.Sleep(lookEvery / 10)
			continue
		}
		select {
		case agents <- conn:
		case <-done:
			_ = conn.Close()
			return
		}
	}
}

func (g *gateway) obey(o order) {
	if o.Retire || o.Quit {
		g.keeper.set(false)
		heir := ""
		if o.Heir != 0 {
			heir = estateOf(g.dir.socket(o.Heir))
		}
		g.traffic.retire(heir)
	}
	if o.Quit {
		time.AfterFunc(quitGrace, g.traffic.cut)
	}
	g.traffic.update(o) // a retired gateway's connections still follow the instances
	if o.Quiet != nil {
		g.quiet.set(*o.Quiet)
	}
	if o.Keep != nil && !g.traffic.retired {
		g.keeper.set(*o.Keep)
	}
}

func (g *gateway) hangUp() {
	if g.agent != nil {
		g.agent.close()
	}
	g.agent, g.told = nil, nil
	g.quiet.set(nil)
}

func (g *gateway) report() {
	if g.agent == nil {
		return
	}
	now := g.traffic.status()
	now.PID, now.Edition, now.Quiet, now.Keeping = os.Getpid(), g.edition, g.quiet.done(), g.keeper.keeping()
	if !reflect.DeepEqual(&now, g.told) {
		g.agent.say(now)
		g.told = &now
	}
}
