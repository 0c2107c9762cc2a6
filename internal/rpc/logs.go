package rpc

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	"serviced/domain"
)

// Logs opens the output of an assignment, as lines of domain.LogChunk.
func (a *Agents) Logs(ctx context.Context, hostID, address, key string, options domain.LogOptions) (io.ReadCloser, error) {
	return post(ctx, oneCallTransport(a.creds, hostID), address, pathLogs, logsRequest{Key: key, Options: options})
}

func logsHandler(agent Agent) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		in, err := readRequest[logsRequest](w, r)
		if err != nil {
			writeError(w, err)
			return
		}
		stream := &chunkStream{w: w}
		_ = http.NewResponseController(w).Flush() // a quiet instance must not look like a silent host
		last := domain.LogChunk{End: true}
		if err := agent.Logs(r.Context(), in.Key, in.Options, chunkWriter{stream, false}, chunkWriter{stream, true}); err != nil {
			last = domain.LogChunk{Error: err.Error()}
		}
		_ = stream.send(last) // the caller has gone
	}
}

type chunkStream struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

func (s *chunkStream) send(chunk domain.LogChunk) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := json.NewEncoder(s.w).Encode(chunk); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}

type chunkWriter struct {
	stream *chunkStream
	stderr bool
}

func (w chunkWriter) Write(data []byte) (int, error) {
	if err := w.stream.send(domain.LogChunk{Stderr: w.stderr, Data: data}); err != nil {
		return 0, err
	}
	return len(data), nil
}

type logsRequest struct {
	Key     string
	Options domain.LogOptions
}
