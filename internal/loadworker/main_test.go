package loadworker

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/tally"
	"serviced/internal/workerapi"
)

const patience = 20 * time.Second

// bench is a worker between a target and a stand-in for its supervisor.
type bench struct {
	t        *testing.T
	orders   chan workerapi.Order
	finishes chan workerapi.Finish
	// end ends the worker as a signal would, and waits for it.
	end func() error

	mu      sync.Mutex
	sheet   tally.Sheet
	elapsed float64
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func newBench(t *testing.T, target net.Addr, adjust ...func(*limits)) *bench {
	b := &bench{t: t, orders: make(chan workerapi.Order, 8), finishes: make(chan workerapi.Finish, 8)}
	_, port, err := net.SplitHostPort(target.String())
	require.NoError(t, err)
	env := map[string]string{workerapi.URLVariable: serve(t, b.supervise).URL, workerapi.TokenVariable: "token", targetVariable: port}
	w, err := newWorker(func(name string) string { return env[name] }, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	// A busy test machine must not cost requests.
	w.lag, w.overtime, w.reports, w.parting = patience, patience, 20*time.Millisecond, 50*time.Millisecond
	for _, change := range adjust {
		change(&w.limits)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- w.run(ctx) }()
	b.end = sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	t.Cleanup(func() { assert.NoError(t, b.end()) })
	return b
}

func (b *bench) supervise(w http.ResponseWriter, r *http.Request) {
	assert.Equal(b.t, "Bearer token", r.Header.Get("Authorization"))
	body, _ := io.ReadAll(r.Body)
	switch r.URL.Path {
	case workerapi.OrdersPath:
		select {
		case order := <-b.orders:
			after, _ := strconv.Atoi(r.URL.Query().Get(workerapi.AfterQuery))
			order.Number = after + 1
			assert.NoError(b.t, json.NewEncoder(w).Encode(workerapi.Orders{Orders: []workerapi.Order{order}}))
		case <-r.Context().Done():
		}
	case workerapi.MetricsPath:
		var m workerapi.Metrics
		assert.NoError(b.t, json.Unmarshal(body, &m))
		assert.NoError(b.t, tally.Check(m.Metrics))
		b.mu.Lock()
		defer b.mu.Unlock()
		assert.GreaterOrEqual(b.t, m.Elapsed, b.elapsed)
		b.sheet.Add(b.elapsed, m.Elapsed, m.Metrics)
		b.elapsed = m.Elapsed
	case workerapi.FinishPath:
		var finish workerapi.Finish
		assert.NoError(b.t, json.Unmarshal(body, &finish))
		b.finishes <- finish
	}
}

func (b *bench) start(rate int, seconds float64, request domain.LoadRequest) *bench {
	params, err := json.Marshal(request)
	require.NoError(b.t, err)
	b.orders <- workerapi.Order{Type: workerapi.Start, Share: domain.ShareOrder{ID: "job.1", Amount: rate, Seconds: seconds, Params: params}}
	return b
}

// failure waits for the share's finish, and is its Error.
func (b *bench) failure() string {
	select {
	case finish := <-b.finishes:
		assert.Equal(b.t, "job.1", finish.Share)
		return finish.Error
	case <-time.After(patience):
		require.FailNow(b.t, "the share did not finish")
		return ""
	}
}

func (b *bench) finished() (m *domain.Measurements, elapsed float64) {
	require.Empty(b.t, b.failure())
	return b.measured()
}

func (b *bench) measured() (m *domain.Measurements, elapsed float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sheet.Measurements(), b.elapsed
}
