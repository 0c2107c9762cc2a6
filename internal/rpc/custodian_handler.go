package rpc

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"serviced/domain"
)

const (
	// maxOrderBytes allows for an application with many volumes and snapshots.
	maxOrderBytes = 16 << 20
	progressEvery = 200 * time.Millisecond
)

// custodial is an Agent that keeps data.
type custodial interface{ Custodian() Custodian }

func handleCustody(mux *http.ServeMux, agent Agent) {
	able, ok := agent.(custodial)
	if !ok {
		return
	}
	c := able.Custodian()
	for verb, handler := range map[string]http.Handler{
		"begin":      obeyLong(c.Begin),
		"pause":      obeyBrief(c.Pause),
		"take":       obeyBrief(c.Take),
		"resume":     obeyBrief(c.Resume),
		"finish":     obey(c.Finish),
		"abandon":    obeyBrief(c.Abandon),
		"restore":    obeyLong(c.Restore),
		"save-image": obey(c.SaveImage),
		"load-image": obeyLong(c.LoadImage),
		"unused": obeyBrief(func(ctx context.Context, in unusedRequest) error {
			return c.Unused(ctx, in.App, in.Copies)
		}),
		"delete": obeyBrief(func(ctx context.Context, in deleteRequest) error {
			return c.Delete(ctx, in.App, in.Doomed)
		}),
		"check-shared": obeyBrief(func(ctx context.Context, in sharedRequest) error {
			return c.CheckShared(ctx, in.Mount, in.Mark)
		}),
	} {
		mux.Handle("POST "+pathCustodian+verb, handler)
	}
}

func obeyBrief[In any](do func(context.Context, In) error) http.HandlerFunc {
	return obey(func(ctx context.Context, in In, _ Progress) (*Saved, error) { return nil, do(ctx, in) })
}

func obeyLong[In any](do func(context.Context, In, Progress) error) http.HandlerFunc {
	return obey(func(ctx context.Context, in In, progress Progress) (*Saved, error) { return nil, do(ctx, in, progress) })
}

func obey[In any](do func(context.Context, In, Progress) (*Saved, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		in, err := readUpTo[In](maxOrderBytes, w, r)
		if err != nil {
			writeError(w, err)
			return
		}
		stream, ended := &progressStream{w: w}, make(chan struct{})
		var sending sync.WaitGroup
		sending.Go(func() { stream.run(ended) })
		last := custodianLine{End: true}
		defer func() { _ = json.NewEncoder(w).Encode(last) }() // the caller has gone
		defer sending.Wait()
		defer close(ended)
		last.Error = &domain.Error{Kind: domain.Internal, Message: "the agent failed; its log says how"} // stands if do panics
		saved, err := do(r.Context(), in, stream.note)
		last.Saved, last.Error = saved, nil
		if err != nil {
			last.Error = &domain.Error{Kind: domain.KindOf(err), Message: err.Error()}
		}
	}
}

// progressStream sends the newest progress now and then, so that the work never waits for its caller.
type progressStream struct {
	w      http.ResponseWriter
	mu     sync.Mutex
	newest custodianLine
}

func (s *progressStream) note(done, total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.newest = custodianLine{Done: done, Total: total}
}

func (s *progressStream) run(ended <-chan struct{}) {
	var sent custodianLine
	for tick, more := time.Tick(progressEvery), true; more; {
		select {
		case <-tick:
		case <-ended:
			more = false
		}
		s.mu.Lock()
		line := s.newest
		s.mu.Unlock()
		if line != sent {
			sent = line
			// If the caller has gone, the request's context says so.
			_ = json.NewEncoder(s.w).Encode(line)
			_ = http.NewResponseController(s.w).Flush()
		}
	}
}
