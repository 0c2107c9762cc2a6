package history

import (
	"bytes"
	"encoding/pem"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// The weathers of a front.
const (
	fair int32 = iota
	hangingUp
	losingReplies // bulk requests reach the server
	stalling
	clearingUp // the first listing of the indices fails
)

// front stands before the real server with TLS and credentials, under a path, and fails on demand.
type front struct {
	weather atomic.Int32
	// suffered counts the requests that it has failed.
	suffered atomic.Int32
	listings atomic.Int32
}

func behindFront(t *testing.T) (*front, Config) {
	cfg := onOpenSearch(t)
	target, err := url.Parse(cfg.Elastic.URL)
	require.NoError(t, err)
	quiet := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	f := &front{}
	s := httptest.NewUnstartedServer(f.before(target, quiet))
	s.Config.ErrorLog = quiet
	s.StartTLS()
	t.Cleanup(s.Close)
	cfg.Elastic = Elastic{
		URL: s.URL + "/search/", User: "ci", Password: "first-secret",
		CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}),
	}
	return f, cfg
}

func (f *front) before(target *url.URL, errorLog *log.Logger) http.HandlerFunc {
	proxy := http.StripPrefix("/search", &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: &http.Transport{DisableKeepAlives: true}, ErrorLog: errorLog,
	})
	return func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch weather := f.weather.Load(); {
		case (user != "ci" || password != "first-secret") && !strings.EqualFold(r.Header.Get("Authorization"), "ApiKey second-secret"):
			http.Error(w, `{"error": {"type": "security_exception", "reason": "`+password+` is wrong"}}`, http.StatusUnauthorized)
			return
		case weather == clearingUp && strings.HasSuffix(r.URL.Path, "/_segments") && f.listings.Add(1) == 1:
			w.WriteHeader(http.StatusGatewayTimeout)
			return
		case weather == fair, weather == clearingUp, weather == losingReplies && !strings.HasSuffix(r.URL.Path, "/_bulk"):
			proxy.ServeHTTP(w, r)
			return
		case weather == losingReplies:
			proxy.ServeHTTP(httptest.NewRecorder(), r)
		case weather == stalling:
			_, _ = new(bytes.Buffer).ReadFrom(r.Body) // only then is a client's leaving noticed
			f.suffered.Add(1)
			<-r.Context().Done()
		}
		f.suffered.Add(1)
		panic(http.ErrAbortHandler)
	}
}

func (f *front) await(t *testing.T, weather int32) {
	f.weather.Store(weather)
	before := f.suffered.Load()
	require.Eventually(t, func() bool { return f.suffered.Load() > before }, patience, firstRetry/10)
}

func TestAnOutageLosesNothing(t *testing.T) {
	t.Parallel()
	f, cfg := behindFront(t)
	records := series(domain.RecordLog, 0, 1200)
	a := start(t, cfg)
	a.append(records[:100]...)
	a.settle()

	f.weather.Store(losingReplies)
	a.append(records[100:200]...)
	f.await(t, losingReplies)

	f.weather.Store(hangingUp)
	a.append(records[200:1100]...)
	a.awaitProblem("cannot be reached")
	_, err := a.Search(t.Context(), domain.Query{})
	assert.Equal(t, domain.Unavailable, domain.KindOf(err))
	assert.ErrorContains(t, err, "cannot search the history: the Elasticsearch at https://127.0.0.1")

	f.await(t, stalling)
	a.append(records[1100:]...)
	waiting := a.Status().Buffered
	a.stop()

	f.weather.Store(hangingUp)
	a = start(t, cfg)
	assert.Equal(t, waiting, a.Status().Buffered)
	a.awaitProblem("cannot be reached")
	f.weather.Store(fair)
	a.settle()
	assert.Equal(t, records, a.all(domain.Query{OldestFirst: true, Limit: 1000}))
	assert.Zero(t, a.Status().Dropped)
	assert.Empty(t, a.Status().Problem)
	assert.Zero(t, sizeOnDisk(t, cfg.Dir))
}

func TestAnOutageThatEndsDuringPruningLeavesNoProblem(t *testing.T) {
	t.Parallel()
	f, cfg := behindFront(t)
	f.weather.Store(clearingUp)
	a := start(t, cfg)
	require.Eventually(t, func() bool { return f.listings.Load() > 1 || a.Status().Problem != "" }, patience, firstRetry/10)
	assert.Empty(t, a.Status().Problem)
}

func TestAFullBufferDropsOldLogsAndCountsThem(t *testing.T) {
	t.Parallel()
	f, cfg := behindFront(t)
	f.weather.Store(hangingUp)
	cfg.MaxBuffered = 64 << 10
	a := start(t, cfg)
	a.append(slices.Concat(series(domain.RecordAudit, 0, 3), series(domain.RecordEvent, 0, 3))...)
	logs := series(domain.RecordLog, 0, 1000)
	for batch := range slices.Chunk(logs, 50) {
		a.append(batch...)
		assert.LessOrEqual(t, sizeOnDisk(t, cfg.Dir), cfg.MaxBuffered)
	}
	a.stop()

	f.weather.Store(fair)
	a = start(t, cfg)
	a.settle()
	dropped := a.Status().Dropped
	require.Positive(t, dropped)
	assert.Equal(t, logs[dropped:], a.all(domain.Query{Kinds: []domain.RecordKind{domain.RecordLog}, OldestFirst: true, Limit: 1000}))
	assert.Len(t, a.search(domain.Query{Kinds: []domain.RecordKind{domain.RecordAudit, domain.RecordEvent}}), 6)
}

func TestADamagedBufferHoldsNothingUp(t *testing.T) {
	t.Parallel()
	cfg := onOpenSearch(t)
	idle, err := Open(cfg)
	require.NoError(t, err)
	records := series(domain.RecordLog, 0, 5)
	require.NoError(t, idle.Append(t.Context(), records[:2]))
	require.NoError(t, idle.Append(t.Context(), records[2:]))
	require.NoError(t, idle.Close())
	first := parcel{kind: domain.RecordLog, sequence: 1, count: 2}
	require.NoError(t, os.Truncate(filepath.Join(cfg.Dir, "buffer", first.name()), 30))

	a := start(t, cfg)
	a.settle()
	assert.Equal(t, records[2:], a.search(domain.Query{OldestFirst: true}))
	assert.EqualValues(t, 2, a.Status().Dropped)
}

func TestRecordsWaitWhileAnIndexTakesNone(t *testing.T) {
	t.Parallel()
	a := start(t, onOpenSearch(t))
	records := series(domain.RecordLog, 0, 2)
	a.append(records[0])
	a.settle()
	block := func(on bool) {
		a.call(esapi.IndicesPutSettingsRequest{Index: []string{a.engine.(*elastic).indexOf(records[0])}, Body: body(object{"index.blocks.write": on})}, nil)
	}
	block(true)
	a.append(records[1])
	a.awaitProblem("takes no records for now: cluster_block_exception")
	assert.True(t, a.Status().Stuck)
	block(false)
	a.settle()
	assert.False(t, a.Status().Stuck)
	assert.Equal(t, records, a.search(domain.Query{OldestFirst: true}))
}

func TestMastersShareAHistoryAndClustersDoNot(t *testing.T) {
	t.Parallel()
	cfg := onOpenSearch(t)
	first := start(t, cfg)
	cfg.Dir = t.TempDir()
	second, stranger := start(t, cfg), start(t, onOpenSearch(t))
	records := series(domain.RecordLog, 0, 3)
	first.append(records[:2]...)
	second.append(records[1:]...)
	first.settle()
	second.settle()
	assert.Equal(t, records, first.search(domain.Query{OldestFirst: true}))
	assert.Empty(t, stranger.search(domain.Query{}))
}

func TestACutThatTwoMastersPlanIsMadeOnce(t *testing.T) {
	t.Parallel()
	a := start(t, onOpenSearch(t))
	a.append(series(domain.RecordLog, 0, 700)...)
	a.settle()
	e := a.engine.(*elastic)
	indices, err := e.indices(t.Context())
	require.NoError(t, err)
	require.Len(t, indices, 1)
	for range 2 {
		require.NoError(t, e.thin(t.Context(), cut{indices[0], 0.5}))
	}
	assert.InDelta(t, 350, len(a.search(domain.Query{Limit: 1000})), 35)
}

func TestCredentialsAreSentAndNeverShown(t *testing.T) {
	t.Parallel()
	_, good := behindFront(t)
	at, ca := good.Elastic.URL, good.Elastic.CA
	for problem, settings := range map[string]Elastic{
		"":                        {URL: at, CA: ca, APIKey: "second-secret"},
		"wants other credentials": {URL: at, CA: ca, User: "ci", Password: "wrong-secret"},
		"certificate":             {URL: at, User: "ci", Password: "first-secret"},
	} {
		var logged bytes.Buffer
		cfg := onOpenSearch(t)
		cfg.Elastic, cfg.Log = settings, slog.New(slog.NewTextHandler(&logged, nil))
		a := start(t, cfg)
		_, err := a.Search(t.Context(), domain.Query{})
		if problem == "" {
			assert.NoError(t, err)
			continue
		}
		require.ErrorContains(t, err, problem)
		a.awaitProblem(problem)
		a.stop()
		assert.Equal(t, 1, strings.Count(logged.String(), "\n"), "it is logged once")
		assert.NotContains(t, err.Error()+a.Status().Problem+a.Status().Engine+logged.String(), "secret")
	}
}
