package loadworker

import (
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/workerapi"
)

func TestShareSendsExactlyItsRequests(t *testing.T) {
	t.Parallel()
	var count atomic.Int64
	target := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, []string{"POST", "shop.example.com", "//a/b?c=d", "Bearer x", "hello"},
			[]string{r.Method, r.Host, r.RequestURI, r.Header.Get("Authorization"), string(body)})
		if count.Add(1)%3 == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, "abc")
	})
	began := time.Now()
	m, elapsed := newBench(t, target.Listener.Addr()).start(333, 0.37, domain.LoadRequest{
		Method: "POST", Path: "//a/b?c=d", Headers: []string{"host: shop.example.com", "Authorization: Bearer x"}, Body: []byte("hello"),
	}).finished()
	assert.Greater(t, time.Since(began), 360*time.Millisecond)
	assert.Equal(t, []int64{123, 123, 82, 123 * 3, 123 * 5}, []int64{count.Load(), m.Requests, m.Successes, m.BytesIn, m.BytesOut})
	assert.Equal(t, map[string]int64{"200": 82, "503": 41}, m.Codes)
	assert.Equal(t, []domain.ErrorCount{{Text: "503 Service Unavailable", Count: 41}}, m.Errors)
	assert.Equal(t, 0.37, elapsed)
	assert.Positive(t, m.Latency.Min)
}

func TestRequestsAreSpreadOverConnectionsThatAreRenewed(t *testing.T) {
	t.Parallel()
	for renewal, renewed := range map[time.Duration]bool{time.Hour: false, time.Nanosecond: true} {
		var mu sync.Mutex
		byConnection := map[string]int{}
		target := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			byConnection[r.RemoteAddr]++
		})
		newBench(t, target.Listener.Addr(), func(l *limits) { l.renewal, l.inFlight = renewal, 1 }).start(200, 0.2, domain.LoadRequest{}).finished()
		mu.Lock()
		if renewed {
			assert.Greater(t, len(byConnection), 30)
		} else {
			assert.Len(t, byConnection, 8)
			for _, requests := range byConnection {
				assert.Equal(t, 5, requests)
			}
		}
		mu.Unlock()
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	t.Parallel()
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request left the target") })
	target := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "shop.example.com", r.TLS.ServerName)
		http.Redirect(w, r, elsewhere.URL, http.StatusFound)
	}))
	target.Config.ErrorLog = log.New(io.Discard, "", 0) // the wait for the port makes no handshake
	target.StartTLS()
	t.Cleanup(target.Close)
	m, _ := newBench(t, target.Listener.Addr()).start(30, 0.1, domain.LoadRequest{TLS: true, Headers: []string{"Host: shop.example.com:443"}}).finished()
	assert.Equal(t, map[string]int64{"302": 3}, m.Codes)
	assert.Equal(t, 1.0, m.Success)
}

func TestTargetThatHangsGetsBoundedRequests(t *testing.T) {
	t.Parallel()
	target := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	b := newBench(t, target.Listener.Addr(), func(l *limits) { l.inFlight, l.overtime = 5, 0 })
	m, elapsed := b.start(1000, 0.4, domain.LoadRequest{Path: "/?key=hunter2", TimeoutSeconds: 0.6}).finished()
	assert.Equal(t, 0.4, elapsed)
	assert.InDelta(t, 12.5, m.Rate, 0.01)
	assert.Equal(t, []domain.ErrorCount{{Text: "timeout: no whole reply within 600ms", Count: 5}}, m.Errors)
	assert.Empty(t, m.Codes)
}

func TestBodyWithoutEndIsCountedUntilTheTimeout(t *testing.T) {
	t.Parallel()
	target := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for chunk := make([]byte, 1<<20); ; time.Sleep(20 * time.Millisecond) {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	})
	m, _ := newBench(t, target.Listener.Addr()).start(10, 0.1, domain.LoadRequest{TimeoutSeconds: 0.5}).finished()
	assert.Equal(t, []int64{1, 0}, []int64{m.Requests, m.Successes})
	assert.Greater(t, m.BytesIn, int64(1<<19))
}

func TestBrokenConnectionsAreErrorsThatHideThePath(t *testing.T) {
	t.Parallel()
	target := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	m, _ := newBench(t, target.Listener.Addr()).start(100, 0.1, domain.LoadRequest{Path: "/?key=hunter2"}).finished()
	assert.Equal(t, []domain.ErrorCount{{Text: "the connection was closed with no reply", Count: 10}}, m.Errors)
}

// stalling answers three requests, and keeps the rest waiting. The channel is closed at the first of those.
func stalling(t *testing.T) (*bench, <-chan struct{}) {
	var count atomic.Int64
	stalled := make(chan struct{})
	target := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if count.Add(1) > 3 {
			close(stalled)
			<-r.Context().Done()
		}
	})
	return newBench(t, target.Listener.Addr(), func(l *limits) { l.inFlight = 1 }).start(100, 3600, domain.LoadRequest{}), stalled
}

func TestStopFinishesWithWhatWasAnswered(t *testing.T) {
	t.Parallel()
	b, stalled := stalling(t)
	<-stalled
	b.orders <- workerapi.Order{Type: workerapi.Stop, Share: domain.ShareOrder{ID: "unknown"}}
	b.orders <- workerapi.Order{Type: workerapi.Stop, Share: domain.ShareOrder{ID: "job.1"}}
	m, elapsed := b.finished()
	assert.Equal(t, []int64{3, 3}, []int64{m.Requests, m.Successes})
	assert.InDelta(t, 0.03, elapsed, 1e-9)
}

func TestWorkerThatIsEndedLeavesItsShareToAnother(t *testing.T) {
	t.Parallel()
	b, stalled := stalling(t)
	<-stalled
	require.NoError(t, b.end())
	_, elapsed := b.measured()
	assert.InDelta(t, 0.03, elapsed, 1e-9)
	assert.Empty(t, b.finishes)
}

func TestShareThatCannotBeDoneFails(t *testing.T) {
	t.Parallel()
	target := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	b := newBench(t, target.Listener.Addr(), func(l *limits) { l.listen = 100 * time.Millisecond })
	assert.Contains(t, b.start(10, 0, domain.LoadRequest{}).failure(), "for 0 seconds")
	assert.Contains(t, b.start(10, 1, domain.LoadRequest{Path: "0/"}).failure(), "path is not valid")
}

func TestAwaitListener(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, awaitListener(t.Context(), listener.Addr().String(), patience))
	require.NoError(t, listener.Close())
	assert.ErrorContains(t, awaitListener(t.Context(), listener.Addr().String(), time.Millisecond), "did not open within 1ms")
}

func TestMainNeedsItsSupervisorAndAPort(t *testing.T) {
	for value, want := range map[string]string{"": "serviced loadtest", "x": "SERVICED_IMPORT_TARGET must be a port"} {
		var stderr bytes.Buffer
		assert.Equal(t, 1, Main(t.Context(), func(string) string { return value }, &stderr))
		assert.Contains(t, stderr.String(), want)
	}
}

func TestPacerIsEvenAndLeavesOutWhatIsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := newPacer(t.Context(), newSchedule(10, 2), 250*time.Millisecond), time.Now()
		var sent []int64
		for {
			if _, stop := p.Pace(time.Since(began), uint64(len(sent))); stop {
				break
			}
			if sent = append(sent, time.Since(began).Round(time.Millisecond).Milliseconds()); len(sent) == 3 {
				time.Sleep(1400 * time.Millisecond)
			}
		}
		assert.Equal(t, []int64{0, 100, 200, 1600, 1600, 1600, 1700, 1800, 1900}, sent)
		assert.EqualValues(t, 11, p.skipped.Load())
	})
}
