package imports

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"serviced/node/internal/mesh"
	"serviced/node/internal/sockpath"
)

// serveAPI listens for the API on a port, unless the instance was ever seen to listen there itself:
// to try again would take the port from a command that is restarting.
func (p *Proxy) serveAPI(port uint16, wanted map[string]bool) error {
	if p.ceded[port] {
		return nil
	}
	isNew := p.listeners[address(loopback4, port)] == nil
	err := p.listenOnLocalhost(port, wanted)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		p.ceded[port] = true
		delete(wanted, address(loopback4, port))
		p.cfg.Note(fmt.Sprintf("the API is not on localhost:%d, since the service listens there", port))
		return nil
	case err == nil && isNew && !p.cfg.Shell:
		p.cfg.Note(fmt.Sprintf("the API is on localhost:%d; a service that needs that port for itself must export it", port))
	}
	return err
}

// carryToAPI leaves all of HTTP to the agent, which alone has a credential.
func (p *Proxy) carryToAPI(client *net.TCPConn) error {
	agent, err := sockpath.Dial(p.ctx, p.cfg.Dir.APISocket())
	if err != nil {
		return fmt.Errorf("cannot connect to the API, since the host's agent does not answer: %w", err)
	}
	mesh.Join(client, agent)
	return nil
}
