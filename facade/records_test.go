package facade_test

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator/embedded"
	"serviced/dao"
	"serviced/dao/history"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/rpc"
	"serviced/scheduler/strategy"
)

// keeper is a master with a history on its own disk, which other masters reach over mutual TLS.
type keeper struct {
	*master
	archive                *ailingArchive
	stopServing, stopStore func()
}

// ailingArchive is a real one, whose status a test may replace.
type ailingArchive struct {
	*history.Archive
	status atomic.Pointer[api.HistoryStore]
}

func (a *ailingArchive) Status() api.HistoryStore {
	if status := a.status.Load(); status != nil {
		return *status
	}
	return a.Archive.Status()
}

func (m *master) keeper(name string) *keeper {
	log := slog.New(slog.DiscardHandler)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(m.t, err)
	store, err := dao.NewStore(dao.Config{
		Backend: m.tree, Cluster: m.cluster, Self: dao.Master{ID: "id-" + name, Name: name, Address: listener.Addr().String()},
		Remember: func(dao.Position) error { return nil }, Log: log,
	})
	require.NoError(m.t, err)
	archive, err := history.Open(history.Config{Dir: m.t.TempDir(), ClusterID: m.cluster.ID, Log: log})
	require.NoError(m.t, err)
	m.t.Cleanup(func() { assert.NoError(m.t, archive.Close()) })
	creds, err := m.cluster.CA.NewCredentials(rpc.MasterName)
	require.NoError(m.t, err)

	k, peers := &keeper{archive: &ailingArchive{Archive: archive}, stopStore: m.background(store.Run)}, rpc.NewPeers(creds)
	k.master = &master{
		Facade: facade.New(facade.Config{Store: store, Strategies: strategy.Builtin(), History: k.archive, Peers: peers}),
		t:      m.t, ctx: m.ctx, tree: m.tree, cluster: m.cluster, store: store,
	}
	server := rpc.NewServer(log)
	server.AddMaster(creds, k.Members, http.NotFoundHandler())
	k.stopServing = m.background(func(ctx context.Context) { assert.NoError(m.t, server.Serve(ctx, listener)) })
	m.t.Cleanup(peers.Close)
	k.sync()
	return k
}

// bareCluster has no master yet.
func bareCluster(t *testing.T) *master {
	tree, err := embedded.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, tree.Close()) })
	cluster, err := dao.NewCluster(time.Now())
	require.NoError(t, err)
	require.NoError(t, dao.Found(t.Context(), tree, cluster, time.Now()))
	return &master{t: t, ctx: t.Context(), tree: tree, cluster: cluster}
}

// keepers makes a cluster of two masters, a and b.
func keepers(t *testing.T) (a, b *keeper) {
	bare := bareCluster(t)
	a, b = bare.keeper("a"), bare.keeper("b")
	a.sync()
	return a, b
}

// pages reads a search to its end, and gives the messages with a bar between pages.
func (k *keeper) pages(ctx context.Context, query domain.Query) (text string, warnings []string) {
	for {
		page, err := k.History.Search(ctx, query)
		require.NoError(k.t, err)
		for _, record := range page.Records {
			text += record.Message
		}
		if page.Next == "" {
			return text, page.Warnings
		}
		after, err := domain.ParsePosition(page.Next)
		require.NoError(k.t, err)
		text, query.After = text+"|", &after
	}
}

func TestASearchMergesTheMastersAndWarnsOfThoseMissing(t *testing.T) {
	t.Parallel()
	a, b := keepers(t)
	start := time.Now().Add(-time.Hour)
	line := func(n int) domain.Record { // pairs share a time, so pages end between them
		return domain.Record{ID: strconv.Itoa(n), At: start.Add(time.Duration(n / 2)), Kind: domain.RecordLog, Message: strconv.Itoa(n)}
	}
	a.History.Record(a.ctx, line(0), line(3), line(4), line(5))
	b.History.Record(b.ctx, line(1), line(2), line(3), line(4))
	for _, k := range []*keeper{a, b} {
		text, warnings := k.pages(k.ctx, domain.Query{Limit: 3})
		assert.Equal(t, "543|210", text)
		assert.Empty(t, warnings)
		text, _ = k.pages(k.ctx, domain.Query{Limit: 5, OldestFirst: true})
		assert.Equal(t, "01234|5", text)
	}
	a.refused(domain.Invalid, "from 1 to 5000")(a.History.Search(a.ctx, domain.Query{Limit: 5001}))
	a.refused(domain.Invalid, "before it begins")(a.History.Search(a.ctx, domain.Query{Since: start, Until: start.Add(-1)}))

	b.stopServing()
	text, warnings := a.pages(a.ctx, domain.Query{})
	assert.Equal(t, "5430", text)
	assert.Contains(t, strings.Join(warnings, "\n"), "the records on master b are missing")

	b.stopStore()
	a.sync()
	_, warnings = a.pages(a.ctx, domain.Query{})
	assert.Equal(t, []string{"the records on master b are missing: it is down"}, warnings)
	stores, err := a.History.Stores(a.ctx)
	require.NoError(t, err)
	assert.Equal(t, "sqlite", stores[0].Engine)
	assert.Equal(t, []api.HistoryStore{{Master: "b", Problem: "unknown: it is down"}}, stores[1:])
}

func TestASearchWarnsOfRecordsThatElasticsearchHasNotTaken(t *testing.T) {
	t.Parallel()
	a, b := keepers(t)
	warningsAt := func(own, other api.HistoryStore) string {
		a.archive.status.Store(&own)
		b.archive.status.Store(&other)
		_, err := a.History.Stores(a.ctx)
		require.NoError(t, err)
		_, warnings := a.pages(a.ctx, domain.Query{})
		return strings.Join(warnings, "\n")
	}
	sending, stuck := api.HistoryStore{Buffered: 4096, Problem: "cannot remove old records"}, api.HistoryStore{Buffered: 4096, Stuck: true}
	assert.Empty(t, warningsAt(sending, sending))
	assert.Contains(t, warningsAt(stuck, sending), "the newest records on master a are missing")
	assert.Contains(t, warningsAt(sending, stuck), "the newest records on master b are missing")
}

func TestASearchKeepsToTheCallersRights(t *testing.T) {
	t.Parallel()
	a, b := keepers(t)
	hungUp, cancel := context.WithCancel(b.ctx)
	cancel()
	for i, record := range []domain.Record{
		{Kind: domain.RecordEvent, Message: "c"}, {Kind: domain.RecordEvent, PoolID: "edge", Message: "e"},
		{Kind: domain.RecordLog, PoolID: "default", Message: "l"}, {Kind: domain.RecordAudit, PoolID: "edge", Message: "a"},
	} {
		record.At = time.Now().Add(time.Duration(i-9) * time.Minute)
		b.History.Record(hungUp, record)
	}
	as := func(role domain.Role, pools ...string) context.Context {
		return facade.As(a.ctx, domain.Caller{User: "oncall", Rights: domain.Rights{Role: role, Pools: pools}})
	}
	sees := func(ctx context.Context, pools ...string) string {
		text, _ := a.pages(ctx, domain.Query{OldestFirst: true, PoolIDs: pools})
		return text
	}
	assert.Equal(t, "cela", sees(as(domain.RoleOperator)))
	assert.Equal(t, "cel", sees(as(domain.RoleViewer)))
	assert.Equal(t, "ea", sees(as(domain.RoleAdmin, "edge")))
	assert.Equal(t, "e", sees(as(domain.RoleViewer, "edge"), "edge", "default"))
	assert.Empty(t, sees(as(domain.RoleOperator, "edge"), "default"))
	a.refused(domain.Forbidden, "needs the role operator")(a.History.Search(as(domain.RoleViewer), domain.Query{Kinds: []domain.RecordKind{domain.RecordAudit}}))
}

func TestOnlyAMasterMayAskAnotherForItsRecords(t *testing.T) {
	t.Parallel()
	a := bareCluster(t).keeper("a")
	creds := a.credentials(a.addHost("h1").id)
	host, address := rpc.NewPeers(creds), a.store.Self().Address
	defer host.Close()
	refused := a.refused(domain.Unauthenticated, "a master's certificate")
	refused(host.SearchHistory(a.ctx, address, domain.Query{}))
	refused(host.HistoryStatus(a.ctx, address))
	refused(nil, host.CatchUp(a.ctx, address))
}

func TestStatusListsTheHistorysTroublesWithoutAsking(t *testing.T) {
	t.Parallel()
	a, b := keepers(t)
	hear := func(status api.HistoryStore) {
		b.archive.status.Store(&status)
		_, err := a.History.Stores(a.ctx)
		require.NoError(t, err)
	}
	hear(api.HistoryStore{Dropped: 5})
	assert.NotContains(t, a.problems(), "history", "those were dropped long ago")

	hear(api.HistoryStore{Dropped: 12, Problem: "Elasticsearch does not answer"})
	b.stopServing()
	assert.Contains(t, a.problems(), "history on master b: Elasticsearch does not answer\n")
	assert.Contains(t, a.problems(), "history on master b: has dropped records in the last hour, and 12 in all")

	a.archive.status.Store(&api.HistoryStore{Problem: "the disk is full"})
	assert.Contains(t, a.problems(), "history on master a: the disk is full\n")
}
