package rpc

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"serviced/domain"
	"serviced/internal/route"
)

const (
	pathRoutes = "/v1/routes"
	// A host pings a master that has been quiet for routePingAfter, and leaves one that takes routePingTimeout to answer.
	routePingAfter   = 1500 * time.Millisecond
	routePingTimeout = 2500 * time.Millisecond
)

// routeLine is one JSON line of the stream. One with Ended is the last, and says why.
type routeLine struct {
	route.Update
	Ended *domain.Error `json:",omitempty"`
}

type routeStream struct {
	io.ReadCloser
	address string
}

// Routes follows one stream from any current master, and returns why it broke, which is never nil.
// The first update starts from an empty table. The error is NotFound if the cluster has no such host.
func (m *Masters) Routes(ctx context.Context, each func(route.Update)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := m.openRoutes(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	for decoder := json.NewDecoder(stream); ; {
		var line routeLine
		if err := decoder.Decode(&line); err != nil {
			return domain.Errorf(domain.Unavailable, "lost the stream of routes from the master at %s: %v", stream.address, err)
		}
		if line.Ended != nil {
			return domain.Errorf(line.Ended.Kind, "the master at %s ended the stream of routes: %s", stream.address, line.Ended.Message)
		}
		each(line.Update)
	}
}

// openRoutes gives the stream a connection of its own, which can then be given up far sooner than a call's.
func (m *Masters) openRoutes(ctx context.Context) (*routeStream, error) {
	transport := newTransport(m.tls)
	transport.DisableKeepAlives = true
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: routePingAfter, PingTimeout: routePingTimeout}
	var taken atomic.Bool
	return race(ctx, m, func(racing context.Context, address string) (*routeStream, error) {
		// The winner's request must outlast the race, so only the others end with it.
		attempt, abandon := context.WithCancel(ctx)
		spare := context.AfterFunc(racing, abandon)
		body, err := post(attempt, transport, address, pathRoutes, struct{}{})
		if err != nil {
			return nil, err
		}
		if !taken.CompareAndSwap(false, true) || !spare() {
			_ = body.Close()
			return nil, domain.Errorf(domain.Unavailable, "its answer came too late")
		}
		return &routeStream{ReadCloser: body, address: address}, nil
	})
}
