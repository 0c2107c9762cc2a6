package rpc

import (
	"net/http"

	"serviced/internal/pki"
)

// Peers is a master's client for the other masters. A failure to get any reply is Unavailable.
type Peers struct{ transport *http.Transport }

// NewPeers makes a client that shows a master's credentials.
func NewPeers(creds *pki.Credentials) *Peers {
	return &Peers{transport: newTransport(mutualTLS(creds, MasterName))}
}

// Close drops idle connections.
func (p *Peers) Close() { p.transport.CloseIdleConnections() }
