package history

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/testbed"
)

// patience is how long a test waits for what must happen.
const patience = 90 * time.Second

var (
	// noon is the time on every test's clock.
	noon = time.Date(2030, 6, 15, 12, 0, 0, 0, time.UTC)

	server    *testbed.OpenSearch
	errServer error
	startOnce sync.Once
)

func TestMain(m *testing.M) {
	code := m.Run()
	var err error
	if server != nil {
		err = server.Close()
	}
	if err = errors.Join(err, goleak.Find()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func onSQLite(t testing.TB) Config {
	return Config{Dir: t.TempDir(), ClusterID: pki.RandomID(12), now: func() time.Time { return noon }}
}

// onOpenSearch is a new cluster on the one server that all tests share.
func onOpenSearch(t testing.TB) Config {
	startOnce.Do(func() { server, errServer = testbed.StartOpenSearch() })
	testbed.Require(t, errServer)
	cfg := onSQLite(t)
	cfg.Elastic.URL = server.URL()
	return cfg
}

func onBoth(t *testing.T, test func(*testing.T, Config)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, onSQLite(t)) })
	t.Run("opensearch", func(t *testing.T) { t.Parallel(); test(t, onOpenSearch(t)) })
}

// running is an archive at work.
type running struct {
	*Archive
	t testing.TB
	// halt ends Run, and stop also closes the archive.
	halt, stop func()
}

func start(t testing.TB, cfg Config) running {
	archive, err := Open(cfg)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var run sync.WaitGroup
	run.Go(func() { archive.Run(ctx) })
	halt := func() { cancel(); run.Wait() }
	stop := sync.OnceFunc(func() {
		halt()
		assert.NoError(t, archive.Close())
	})
	t.Cleanup(stop)
	return running{Archive: archive, t: t, halt: halt, stop: stop}
}

func (r running) append(records ...domain.Record) {
	r.t.Helper()
	require.NoError(r.t, r.Append(r.t.Context(), records))
}

// settle waits until all that was appended can be found.
func (r running) settle() {
	r.t.Helper()
	if e, ok := r.engine.(*elastic); ok {
		require.EventuallyWithT(r.t, func(t *assert.CollectT) {
			status := r.Status()
			assert.Zero(t, status.Buffered, status.Problem)
		}, patience, 5*time.Millisecond)
		r.call(esapi.IndicesRefreshRequest{Index: e.patterns(kinds())}, nil)
	}
}

func (r running) call(request esapi.Request, reply any) {
	r.t.Helper()
	require.NoError(r.t, r.engine.(*elastic).client.call(r.t.Context(), patience, request, reply))
}

// prune ends Run, and does at once what that does from time to time.
func (r running) prune() {
	r.t.Helper()
	r.settle()
	r.halt()
	switch e := r.engine.(type) {
	case *local:
		e.upkeep()
	case *elastic:
		require.NoError(r.t, e.prune(r.t.Context()))
	}
}

func (r running) awaitProblem(text string) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(t *assert.CollectT) { assert.Contains(t, r.Status().Problem, text) }, patience, 5*time.Millisecond)
}

func (r running) search(query domain.Query) []domain.Record {
	r.t.Helper()
	found, err := r.Search(r.t.Context(), query)
	require.NoError(r.t, err)
	return found
}

// all pages through the answer to a query.
func (r running) all(query domain.Query) []domain.Record {
	r.t.Helper()
	var all []domain.Record
	for {
		page := r.search(query)
		if len(page) == 0 {
			return all
		}
		last := page[len(page)-1]
		all, query.After = append(all, page...), &domain.Position{At: last.At, ID: last.ID}
	}
}

func ids(records []domain.Record) []string {
	var all []string
	for _, r := range records {
		all = append(all, r.ID)
	}
	return all
}

// series is records of a kind in their order, from an hour before noon. They are numbered from first.
func series(kind domain.RecordKind, first, count int) []domain.Record {
	records := make([]domain.Record, count)
	for i := range records {
		n := first + i
		records[i] = domain.Record{
			ID: fmt.Sprintf("%s-%07d", kind, n), At: noon.Add(-time.Hour + time.Duration(n/7)*300*time.Microsecond), Kind: kind,
			Path: "prod/shop/web", Message: fmt.Sprintf("request %d served as %s", n, pki.RandomID(32)),
		}
	}
	return records
}
