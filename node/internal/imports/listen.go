package imports

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"serviced/internal/await"
	"serviced/internal/route"
	"serviced/node/internal/mesh"
)

const (
	acceptPause          = 100 * time.Millisecond
	loopback4, loopback6 = "127.0.0.1", "::1"
)

func address(ip string, port uint16) string { return net.JoinHostPort(ip, strconv.Itoa(int(port))) }

// serve makes the listeners and the names match the wiring, and says where they do not.
func (p *Proxy) serve(wiring *route.Wiring) (problems []string) {
	wanted := map[string]bool{}
	for _, l := range wiring.Listeners {
		if err := p.listenOnLocalhost(l.Port, wanted); err != nil {
			problems = append(problems, fmt.Sprintf("the import %q cannot listen on localhost:%d: %v", l.Import, l.Port, err))
		}
	}
	for _, port := range wiring.API {
		if err := p.serveAPI(port, wanted); err != nil {
			problems = append(problems, fmt.Sprintf("the API cannot listen on localhost:%d: %v", port, err))
		}
	}
	if p.names != nil {
		wanted[redirectTarget] = true
		err := p.names.publish(wiring, func() error { return p.listen(redirectTarget, p.names.destination) })
		if err != nil {
			problems = append(problems, "the application's host names do not work here: "+err.Error())
		}
	}
	for addr, listener := range p.listeners {
		if !wanted[addr] {
			_ = listener.Close()
			delete(p.listeners, addr)
		}
	}
	return problems
}

// listenOnLocalhost adds the addresses that it listens on to wanted.
func (p *Proxy) listenOnLocalhost(port uint16, wanted map[string]bool) error {
	v4, v6 := address(loopback4, port), address(loopback6, port)
	wanted[v4], wanted[v6] = true, true
	toPort := func(*net.TCPConn) (destination, error) { return destination{port: port}, nil }
	if err := p.listen(v4, toPort); err != nil {
		return err
	}
	// Any other failure means that there is no IPv6 here.
	if err := p.listen(v6, toPort); errors.Is(err, syscall.EADDRINUSE) {
		return err
	}
	return nil
}

// listen does nothing if the address is served already.
func (p *Proxy) listen(addr string, find func(*net.TCPConn) (destination, error)) error {
	if p.listeners[addr] != nil {
		return nil
	}
	config := net.ListenConfig{KeepAlive: -1} // a client on loopback cannot vanish unnoticed
	config.SetMultipathTCP(false)
	opened, err := config.Listen(p.ctx, "tcp", addr)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	} else if err != nil {
		return err
	}
	listener, _ := opened.(*net.TCPListener)
	p.listeners[addr] = listener
	p.running.Go(func() { p.accept(listener, find) })
	return nil
}

func (p *Proxy) accept(listener *net.TCPListener, find func(*net.TCPConn) (destination, error)) {
	for {
		client, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			p.failures.add(err.Error(), time.Now())
			await.Pause(p.ctx, acceptPause)
			continue
		}
		p.running.Go(func() {
			if err := p.carry(client, find); err != nil {
				p.failures.add(err.Error(), time.Now())
				// A reset is the nearest thing to a refusal. A plain close would look like an empty answer.
				mesh.Abort(client)
			}
		})
	}
}

// carry returns when the connection has ended, or with an error if it never began.
func (p *Proxy) carry(client *net.TCPConn, find func(*net.TCPConn) (destination, error)) error {
	to, err := find(client)
	if err != nil {
		return err
	}
	l, err := p.links.add(client)
	if err != nil {
		return fmt.Errorf("cannot connect to %s: %w", to.describe(p.wiring.Load()), err)
	}
	defer p.links.remove(l)
	if to.name == "" && slices.Contains(p.wiring.Load().API, to.port) {
		return p.carryToAPI(client)
	}
	server, peer, err := p.connect(to)
	if err != nil {
		return fmt.Errorf("cannot connect to %s: %w", to.describe(p.wiring.Load()), err)
	}
	p.links.connected(l, server, peer)
	mesh.Join(client, server)
	return nil
}

// hasBacklog reports whether a connection waits to be accepted.
func hasBacklog(listener *net.TCPListener) (waiting bool) {
	if raw, err := listener.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			waiting = ready > 0 || errors.Is(err, unix.EINTR)
		})
	}
	return waiting
}
