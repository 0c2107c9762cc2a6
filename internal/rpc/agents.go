package rpc

import (
	"maps"
	"net/http"
	"sync"
	"time"

	"serviced/internal/pki"
)

// Agents is a master's client for its hosts.
type Agents struct {
	creds *pki.Credentials
	links hostLinks
}

// NewAgents makes a client that shows a master's credentials.
func NewAgents(creds *pki.Credentials) *Agents { return &Agents{creds: creds} }

// Close drops idle connections.
func (a *Agents) Close() {
	a.links.mu.Lock()
	defer a.links.mu.Unlock()
	for _, link := range a.links.byHost {
		link.transport.CloseIdleConnections()
	}
}

// hostLinks keeps a connection to each host that was called lately, so that no pause waits for a handshake.
type hostLinks struct {
	mu     sync.Mutex
	byHost map[string]hostLink
}

type hostLink struct {
	transport *http.Transport
	used      time.Time
}

func (a *Agents) link(hostID string) *http.Transport {
	a.links.mu.Lock()
	defer a.links.mu.Unlock()
	link, ok := a.links.byHost[hostID]
	if !ok {
		link.transport = newTransport(mutualTLS(a.creds, HostName(hostID)))
		link.transport.ResponseHeaderTimeout, link.transport.IdleConnTimeout = 0, custodianIdle
		link.transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: custodianPing, PingTimeout: custodianPatience}
		if a.links.byHost == nil {
			a.links.byHost = map[string]hostLink{}
		}
		// Their connections close by themselves, once they are idle.
		maps.DeleteFunc(a.links.byHost, func(_ string, old hostLink) bool { return time.Since(old.used) > time.Hour })
	}
	link.used = time.Now()
	a.links.byHost[hostID] = link
	return link.transport
}

// oneCallTransport reaches a host, and keeps no connection afterwards.
func oneCallTransport(creds *pki.Credentials, hostID string) *http.Transport {
	transport := newTransport(mutualTLS(creds, HostName(hostID)))
	transport.DisableKeepAlives = true
	return transport
}

// patientTransport is for one call that may be silent for minutes. Pings notice a host that has gone.
func patientTransport(creds *pki.Credentials, hostID string) *http.Transport {
	transport := oneCallTransport(creds, hostID)
	transport.ResponseHeaderTimeout = 0
	return transport
}
