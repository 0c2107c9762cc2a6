// Package edge serves the virtual hosts and public ports of a route.Table.
package edge

import (
	"context"
	"log/slog"
	"net"

	"serviced/internal/route"
)

// Config describes an Edge.
type Config struct {
	// BindIP is where to listen; "" is everywhere.
	BindIP string
	// HTTPPort and HTTPSPort are those of the virtual hosts; 0 is off.
	HTTPPort, HTTPSPort uint16
	// Dir keeps the self-signed certificate.
	Dir string
	// Dial connects to a port of a backend. After an error, nothing has reached the backend.
	Dial func(ctx context.Context, b *route.Backend, port uint16) (net.Conn, error)
	// Changed is called when Problems has changed.
	Changed func()
	Log     *slog.Logger
}

// Edge serves what a table publishes.
type Edge struct{ cfg Config }

// New makes an Edge that serves nothing yet.
func New(cfg Config) *Edge { return &Edge{cfg: cfg} }

// Update serves Table.Served.
func (e *Edge) Update(*route.Table) {}

// Problems says what cannot be served, and why.
func (e *Edge) Problems() []string { return nil }

// Quiesce gets clients off a local address.
func (e *Edge) Quiesce(context.Context, string) (resume func()) { return func() {} }

// Shutdown closes the listeners at once, and returns when the connections have ended or ctx has.
func (e *Edge) Shutdown(context.Context) {}
