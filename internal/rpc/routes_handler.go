package rpc

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"runtime"
	"sync"
	"time"
	"weak"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/route"
)

const (
	// routeWriteTimeout is how long a host may take to read one update.
	routeWriteTimeout = time.Minute
	// farewellTimeout is how long a host that reads nothing can hold up a master that stops.
	farewellTimeout = 100 * time.Millisecond
)

// router is a Master that tells hosts where things run.
type router interface {
	// Routes calls send with a whole table, and then with each change, until it fails.
	Routes(ctx context.Context, hostID string, send func(route.Update) error) error
}

type routeHandler struct {
	router   router
	stopping <-chan struct{}
	// encoded holds the JSON of each service for as long as the service lives, since hundreds of streams may send the same one.
	encoded sync.Map // weak.Pointer[route.Service] to func() []byte
}

func (h *routeHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	hostID, err := provenHost(r)
	if err != nil {
		writeError(w, err)
		return
	}
	control := http.NewResponseController(w)
	ctx, cancel := context.WithCancel(r.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		select {
		case <-h.stopping:
			cancel()
			_ = control.SetWriteDeadline(time.Now().Add(farewellTimeout)) // it fails only if the stream is over
		case <-ctx.Done():
		}
	})
	started := false
	err = h.router.Routes(ctx, hostID, func(update route.Update) error {
		started = true
		return h.send(w, update)
	})
	if err == nil || await.Closed(h.stopping) {
		err = domain.Errorf(domain.Unavailable, "it is shutting down")
	}
	if !started {
		writeError(w, err)
		return
	}
	_ = json.NewEncoder(w).Encode(routeLine{Ended: &domain.Error{Kind: domain.KindOf(err), Message: err.Error()}}) // the caller has gone
}

func (h *routeHandler) send(w http.ResponseWriter, update route.Update) error {
	control := http.NewResponseController(w)
	if err := h.setDeadline(control, time.Now().Add(routeWriteTimeout)); err != nil {
		return err
	}
	if err := h.write(w, update); err != nil {
		return err
	}
	if err := control.Flush(); err != nil {
		return err
	}
	return h.setDeadline(control, time.Time{})
}

// setDeadline looks afterwards whether the master is stopping, so that it cannot undo the farewell's deadline.
func (h *routeHandler) setDeadline(control *http.ResponseController, deadline time.Time) error {
	if err := control.SetWriteDeadline(deadline); err != nil || !await.Closed(h.stopping) {
		return err
	}
	return control.SetWriteDeadline(time.Now().Add(farewellTimeout))
}

// write spells a routeLine out by hand, as the encoder would parse each service's JSON again.
func (h *routeHandler) write(w io.Writer, update route.Update) error {
	line := bufio.NewWriter(w) // it keeps its first error for Flush
	put := func(before string, data []byte) {
		_, _ = line.WriteString(before)
		_, _ = line.Write(data)
	}
	put(`{"Outline":`, plainJSON(update.Outline))
	put(`,"Services":{`, nil)
	comma := ""
	for id, service := range update.Services {
		put(comma, plainJSON(id))
		put(":", h.encode(service))
		comma = ","
	}
	put("}}\n", nil)
	return line.Flush()
}

func (h *routeHandler) encode(service *route.Service) []byte {
	if service == nil {
		return []byte("null")
	}
	key := weak.Make(service)
	once, known := h.encoded.LoadOrStore(key, sync.OnceValue(func() []byte { return plainJSON(key.Value()) }))
	if !known {
		runtime.AddCleanup(service, h.encoded.Delete, any(key))
	}
	defer runtime.KeepAlive(service)
	return once.(func() []byte)()
}

// plainJSON encodes values that hold only text, numbers and bytes, which cannot fail.
func plainJSON(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}
