package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"serviced/domain"
	"serviced/internal/vault"
)

const (
	// statusAbsent is not 404, which is also what a master says that does not know the call.
	statusAbsent = http.StatusGone
	// shelfBudget bounds the bytes of objects that a master holds for hosts at once, and likewise for masters.
	shelfBudget = 64 << 20
	// leastShare keeps the number of small requests within bounds too.
	leastShare = 1 << 20
	// bufferStep makes one buffer fit packs of nearly one size.
	bufferStep = 2 << 20
	// maxManifest is the most that a master may put.
	maxManifest = 256 << 20
	// transferTimeout is how long a caller that has stalled can keep its share.
	transferTimeout = 2 * time.Minute
)

// shelver is a Master that serves snapshot stores.
type shelver interface {
	// Shelf gives the order's application's part of a store, if the host may use it now. hostID is empty for a master.
	Shelf(ctx context.Context, hostID string, order Order, store string) (vault.Backend, error)
	TryStore(ctx context.Context, store domain.SnapshotStore) (mark string, err error)
}

type shelfHandler struct {
	shelver shelver
	// The budgets are apart, since a host's request may wait for another master's answer.
	hosts, masters *semaphore.Weighted
	putting        sync.Map // has the keys of the objects that hosts are putting
	buffers        sync.Pool
}

// shelfRequest is a request that has been admitted.
type shelfRequest struct {
	shelfCall
	backend    vault.Backend
	fromMaster bool
	key        [3]string // store, application and name
}

func handleShelves(mux *http.ServeMux, s shelver) {
	h := &shelfHandler{shelver: s, hosts: semaphore.NewWeighted(shelfBudget), masters: semaphore.NewWeighted(shelfBudget)}
	mux.Handle("PUT "+pathShelfObject, h.serve(h.put))
	mux.Handle("GET "+pathShelfObject, h.serve(getObject))
	mux.Handle("DELETE "+pathShelfObject, h.serve(deleteObject))
	mux.Handle("GET "+pathShelfList, h.serve(listObjects))
	mux.Handle("POST "+pathTryStore, answerMaster(s.TryStore))
}

func (h *shelfHandler) serve(do func(*http.Request, shelfRequest) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		in, err := h.admit(r)
		if err != nil {
			writeError(w, err)
			return
		}
		budget, share := h.hosts, min(max(in.length, leastShare), shelfBudget)
		if in.fromMaster {
			budget = h.masters
		}
		if in.length < 0 || r.URL.Path == pathShelfList {
			share = vault.MaxObject / 2
		}
		// Setting a deadline fails only if the caller has gone.
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Time{}) // a wait for the budget is not the caller's fault
		if err := budget.Acquire(r.Context(), share); err != nil {
			writeError(w, domain.Errorf(domain.Unavailable, "%v", err))
			return
		}
		defer budget.Release(share)

		if r.ContentLength > 0 {
			_ = control.SetReadDeadline(time.Now().Add(transferTimeout)) // the server lifts it at the end of the body
		}
		reply, err := do(r, in)
		_ = control.SetWriteDeadline(time.Now().Add(transferTimeout))
		switch {
		case errors.Is(err, fs.ErrNotExist) && r.Method == http.MethodGet:
			w.WriteHeader(statusAbsent)
		case err != nil:
			writeError(w, err)
		default:
			w.Header().Set("Content-Type", "application/octet-stream")
			w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
			_, _ = w.Write(reply) // the caller has gone
		}
	}
}

func (h *shelfHandler) admit(r *http.Request) (in shelfRequest, err error) {
	var hostID string
	if in.fromMaster = provenMaster(r); !in.fromMaster {
		if hostID, err = provenHost(r); err != nil || hostID == "" {
			return in, domain.Errorf(domain.Unauthenticated, "this call needs a host's or a master's certificate")
		}
	}
	query := r.URL.Query()
	order := Order{App: query.Get("app"), Operation: query.Get("operation")}
	for name, number := range map[string]*int64{"attempt": &order.Attempt, "offset": &in.offset, "length": &in.length} {
		if *number, err = strconv.ParseInt(query.Get(name), 10, 64); err != nil {
			return in, domain.Errorf(domain.Invalid, "the %s is not a number", name)
		}
	}
	in.name = query.Get("name")
	in.key = [3]string{query.Get("store"), order.App, in.name}
	if err := in.check(r.Method); err != nil {
		return in, err
	}
	in.backend, err = h.shelver.Shelf(r.Context(), hostID, order, query.Get("store"))
	return in, err
}

// check refuses what the caller may never do, under any order.
func (in *shelfRequest) check(method string) error {
	limit := int64(vault.MaxObject)
	if in.fromMaster {
		limit = maxManifest
	}
	switch {
	case in.offset < 0 || in.length > limit || in.length < 0 && method == http.MethodPut:
		return domain.Errorf(domain.Invalid, "%d bytes at offset %d of %s are out of bounds", in.length, in.offset, in.name)
	case in.fromMaster:
		return nil
	case method == http.MethodDelete:
		return domain.Errorf(domain.Unauthenticated, "a host may not delete from a snapshot store")
	case method == http.MethodPut && !vault.IsData(in.name):
		return domain.Errorf(domain.Unauthenticated, "a host may put only packs and indexes in a snapshot store, and %q is neither", in.name)
	}
	return nil
}

func (h *shelfHandler) put(r *http.Request, in shelfRequest) ([]byte, error) {
	buffer, _ := h.buffers.Get().(*[]byte)
	if buffer == nil || int64(len(*buffer)) < in.length {
		buffer = new(make([]byte, (in.length/bufferStep+1)*bufferStep))
	}
	defer h.buffers.Put(buffer)
	ctx, data := r.Context(), (*buffer)[:in.length]
	if _, err := io.ReadFull(r.Body, data); err != nil {
		return nil, domain.Errorf(domain.Unavailable, "read %s: %v", in.name, err)
	}
	if in.fromMaster {
		return nil, in.backend.Put(ctx, in.name, data)
	}
	if _, busy := h.putting.LoadOrStore(in.key, nil); busy {
		return nil, domain.Errorf(domain.Unavailable, "%s is being written already", in.name)
	}
	defer h.putting.Delete(in.key)
	// The same bytes again are a repeat after a lost reply. They are written again, since the first may have failed to sync.
	switch stored, err := in.backend.Get(ctx, in.name, 0, in.length+1); {
	case errors.Is(err, fs.ErrNotExist), err == nil && bytes.Equal(stored, data):
		return nil, in.backend.Put(ctx, in.name, data)
	case err != nil:
		return nil, err
	default:
		return nil, domain.Errorf(domain.Conflict, "%s exists, and a host may not overwrite it", in.name)
	}
}

func getObject(r *http.Request, in shelfRequest) ([]byte, error) {
	return in.backend.Get(r.Context(), in.name, in.offset, in.length)
}

func deleteObject(r *http.Request, in shelfRequest) ([]byte, error) {
	return nil, in.backend.Delete(r.Context(), in.name)
}

func listObjects(r *http.Request, in shelfRequest) ([]byte, error) {
	objects, err := in.backend.List(r.Context(), in.name)
	if err != nil {
		return nil, err
	}
	return json.Marshal(objects)
}
