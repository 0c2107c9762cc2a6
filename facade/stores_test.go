package facade_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/rpc"
	"serviced/internal/vault"
	"serviced/scheduler/strategy"
)

// serving starts a further master that answers on a port.
func (m *master) serving(name string) (other *master, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(m.t, err)
	log := slog.New(slog.DiscardHandler)
	store, err := dao.NewStore(dao.Config{
		Backend: m.tree, Cluster: m.cluster, Self: dao.Master{ID: "id-" + name, Name: name, Address: listener.Addr().String()},
		Remember: func(dao.Position) error { return nil }, Log: log,
	})
	require.NoError(m.t, err)
	other = &master{Facade: facade.New(facade.Config{Store: store, Strategies: strategy.Builtin()}), t: m.t, ctx: m.ctx, tree: m.tree, cluster: m.cluster, store: store}
	creds, err := m.cluster.CA.NewCredentials(rpc.MasterName)
	require.NoError(m.t, err)
	server := rpc.NewServer(log)
	server.AddMaster(creds, other.Members, http.NotFoundHandler())
	stopStore, stopServer := m.background(store.Run), m.background(func(ctx context.Context) { assert.NoError(m.t, server.Serve(ctx, listener)) })
	other.sync()
	return other, func() { stopServer(); stopStore() }
}

func (m *master) change(build func(*dao.Tx)) {
	require.NoError(m.t, m.store.Update(m.ctx, func(tx *dao.Tx) error { build(tx); return nil }))
	m.sync()
}

func (m *master) setQueue(appID string, queue ...dao.Task) {
	m.change(func(tx *dao.Tx) {
		agenda := m.store.Agenda(appID)
		agenda.Queue = queue
		tx.PutAgenda(agenda)
	})
}

func (m *master) shelf(store, appID string) *dao.Shelf {
	m.t.Helper()
	m.sync()
	shelf, err := m.store.OpenShelf(m.ctx, store, appID)
	require.NoError(m.t, err)
	return shelf
}

func (m *master) clientOf(hostID string) *rpc.Masters {
	return rpc.NewMasters(m.credentials(hostID), nil)
}

func TestAHostSavesThroughAMasterAndAnotherMasterReads(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	h1 := m.addHost("h1").id
	owner, _ := m.serving("owner")
	relay, _ := m.serving("relay")
	dir := t.TempDir()
	m.ok(m.Stores.Add(m.ctx, "disk", api.NewSnapshotStore{Location: dir, Master: "owner", Encrypt: true}))
	m.setQueue("app", dao.Task{Operation: domain.Operation{ID: "op"}, Attempt: 2, Hosts: []string{h1}})
	shelf := m.shelf("disk", "app")
	assert.Equal(t, []string{owner.store.Self().Address}, shelf.Masters)
	assert.NotEqual(t, shelf.Key, m.shelf("disk", "other").Key)

	for _, through := range []*master{owner, relay} {
		order := rpc.Shelf{Store: "disk", Masters: []string{through.store.Self().Address}}
		repo, err := vault.Open(m.ctx, m.clientOf(h1).Shelf(rpc.Order{App: "app", Operation: "op", Attempt: 2}, order), shelf.Access)
		require.NoError(t, err)
		w, data := repo.NewWriter(m.ctx), make([]byte, 9<<20)
		rand.Read(data)
		ref, _, err := w.Stream(bytes.NewReader(data))
		require.NoError(t, err)
		index, _, err := w.Flush()
		require.NoError(t, err)
		w.Close()

		repo, err = vault.Open(m.ctx, shelf.Backend, vault.Access{Key: shelf.Key, Indexes: []string{index}})
		require.NoError(t, err)
		stream, err := repo.Stream(m.ctx, ref)
		require.NoError(t, err)
		got, err := io.ReadAll(stream)
		require.NoError(t, err)
		require.NoError(t, stream.Close())
		assert.True(t, bytes.Equal(data, got))
		require.NoError(t, shelf.Backend.Delete(m.ctx, index))
		_, err = shelf.Backend.Get(m.ctx, index, 0, -1)
		assert.ErrorIs(t, err, fs.ErrNotExist)
	}
}

func TestAHostMayOnlyAddAndOnlyWhileItsOrderStands(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.serving("owner")
	m.ok(m.Stores.Add(m.ctx, "disk", api.NewSnapshotStore{Location: t.TempDir(), Master: "owner"}))
	h1 := m.addHost("h1").id
	task := func(id string) dao.Task {
		return dao.Task{Operation: domain.Operation{ID: id}, Attempt: 2, Hosts: []string{h1}}
	}
	m.setQueue("app", task("op"), task("next"))
	shelf, order, pack := m.shelf("disk", "app").Shelf, rpc.Order{App: "app", Operation: "op", Attempt: 2}, "packs/"+strings.Repeat("a", 32)
	host := m.clientOf(h1).Shelf(order, shelf)

	require.NoError(t, host.Put(m.ctx, pack, []byte("data")))
	require.NoError(t, host.Put(m.ctx, pack, []byte("data")), "a repeat")
	assert.ErrorContains(t, host.Put(m.ctx, pack, []byte("dat")), "may not overwrite")
	assert.ErrorContains(t, host.Put(m.ctx, "manifests/one", make([]byte, 4<<20)), "only packs and indexes")
	assert.ErrorContains(t, host.Put(m.ctx, pack, make([]byte, vault.MaxObject+1)), "out of bounds")
	assert.ErrorContains(t, host.Delete(m.ctx, pack), "may not delete")
	_, err := host.Get(m.ctx, "../../serviced-store", 0, -1)
	assert.ErrorContains(t, err, "cannot name")

	refused := func(client *rpc.Masters, order rpc.Order, why string) {
		t.Helper()
		_, err := client.Shelf(order, shelf).Get(m.ctx, pack, 0, -1)
		assert.ErrorContains(t, err, why)
	}
	refused(m.clientOf(m.addHost("h2").id), order, "may not use")
	pass, err := m.cluster.CA.NewCredentials(rpc.PassName("app", h1))
	require.NoError(t, err)
	refused(rpc.NewMasters(pass, nil), order, "certificate")
	refused(m.clientOf(h1), rpc.Order{App: "app", Operation: "op", Attempt: 1}, "may not use")
	refused(m.clientOf(h1), rpc.Order{App: "app", Operation: "next", Attempt: 2}, "may not use")
	refused(m.clientOf(h1), rpc.Order{App: "other", Operation: "op", Attempt: 2}, "may not use")
	_, err = m.clientOf(h1).TryStore(m.ctx, shelf.Masters[0], domain.SnapshotStore{Location: t.TempDir()})
	assert.ErrorContains(t, err, "master's certificate")

	m.setQueue("app")
	eventually(t, func() bool { _, err := host.List(m.ctx, ""); return domain.KindOf(err) == domain.Conflict })
}

func TestAStoreThatIsNotMountedIsNeitherEmptyNorWrittenTo(t *testing.T) {
	t.Parallel()
	m, dir := newMaster(t), filepath.Join(t.TempDir(), "mount")
	m.refused(domain.Invalid, "no such file")(m.Stores.Add(m.ctx, "nas", api.NewSnapshotStore{Location: dir}))
	require.NoError(t, os.Mkdir(dir, 0o700))
	assert.Contains(t, m.ok(m.Stores.Add(m.ctx, "nas", api.NewSnapshotStore{Location: dir})).Warnings[0], "counts as a disk of master m1")
	backend := m.shelf("nas", "app").Backend

	require.NoError(t, os.Rename(dir, dir+".away"))
	require.NoError(t, os.Mkdir(dir, 0o700))
	unmounted := m.refused(domain.Unavailable, "check that it is mounted")
	unmounted(m.store.OpenShelf(m.ctx, "nas", "app"))
	unmounted(backend.Get(m.ctx, "manifests/one", 0, -1))
	unmounted(nil, backend.Put(m.ctx, "manifests/one", nil))
	assert.NoDirExists(t, filepath.Join(dir, "apps"))
}

func TestASharedDirectoryIsTriedByEveryLiveMaster(t *testing.T) {
	t.Parallel()
	m, request := newMaster(t), api.NewSnapshotStore{Location: t.TempDir()}
	second, _ := m.serving("second")
	m.serving("third")
	m.ok(m.Stores.Add(m.ctx, "nas", request))
	assert.Len(t, second.shelf("nas", "app").Masters, 3)

	m.change(func(tx *dao.Tx) { tx.RemoveMaster("id-third") })
	_, stop := m.another("127.0.0.1:deaf", dao.Position{}) // its address cannot be dialled
	defer stop()
	eventually(t, func() bool { m.sync(); return len(m.store.Masters()) == 3 })
	m.refused(domain.Invalid, "asking master 127.0.0.1:deaf")(m.Stores.Add(m.ctx, "other", api.NewSnapshotStore{Location: t.TempDir()}))
}

func TestStoresAreChosenAndRemovedOnlyWhenNothingNeedsThem(t *testing.T) {
	t.Parallel()
	m, local, other := newMaster(t), filepath.Join(t.TempDir(), "snapshots"), api.NewSnapshotStore{Location: t.TempDir(), Encrypt: true}
	keep := func(dir string) {
		defer m.background(func(ctx context.Context) { m.store.KeepLocalStore(ctx, dir) })()
		eventually(t, func() bool { store := m.store.CurrentStore(); return store != nil && store.Location == dir })
	}
	keep(local + ".old")
	require.NoError(t, os.Rename(local+".old", local))
	keep(local)

	for why, request := range map[string]api.NewSnapshotStore{
		"absolute path": {Location: "relative"}, "store local already": {Location: local}, "--s3-endpoint": {Location: "s3://bucket"},
		"not for a directory": {Location: other.Location, Region: "r"}, "one line": {Location: "/a\nb"},
	} {
		m.refused(domain.Invalid, why)(m.Stores.Add(m.ctx, "new", request))
	}
	m.refused(domain.Invalid, "another cluster")(newMaster(t).Stores.Add(m.ctx, "new", api.NewSnapshotStore{Location: local}))
	m.refused(domain.Conflict, "exists already")(m.Stores.Add(m.ctx, "local", other))
	m.ok(m.Stores.Add(m.ctx, "other", other))
	m.refused(domain.Conflict, "current one")(m.Stores.Remove(m.ctx, "other"))
	m.ok(m.Stores.Use(m.ctx, "local"))

	app := m.deploy("prod", shop, false).IDs[0]
	key := m.shelf("other", app).Key
	m.change(func(tx *dao.Tx) {
		catalog := m.store.Catalog(app)
		catalog.Snapshots, catalog.Indexes["other"] = []domain.Snapshot{{ID: "one", Store: "other"}}, []string{"index"}
		tx.PutCatalog(catalog)
	})
	assert.Equal(t, []string{"index"}, m.shelf("other", app).Indexes)
	m.refused(domain.Conflict, "has 1 snapshots")(m.Stores.Remove(m.ctx, "other"))
	m.change(func(tx *dao.Tx) {
		catalog := m.store.Catalog(app)
		catalog.Discard("other", "one")
		tx.PutCatalog(catalog)
	})
	m.setQueue(app, dao.Task{Operation: domain.Operation{Kind: domain.OperationSnapshot, State: domain.OperationRunning}})
	m.refused(domain.Conflict, "under way")(m.Stores.Remove(m.ctx, "other"))
	m.setQueue(app)
	m.ok(m.Stores.Remove(m.ctx, "other"))

	m.ok(m.Stores.Add(m.ctx, "other", other))
	assert.Equal(t, vault.Access{Key: key}, m.shelf("other", app).Access, "what it held can still be opened")
}

func TestStatusWarnsOfAStoreThatWouldDieWithItsDataOrIsDown(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	owner, stop := m.serving("owner")
	near, far := m.addHost("near"), m.addHost("far")
	near.report.Address = owner.store.Self().Address
	require.NoError(t, near.session.Report(m.ctx, &near.report))
	assert.Contains(t, m.ok(m.Stores.Add(m.ctx, "disk", api.NewSnapshotStore{Location: t.TempDir(), Master: "owner"})).Warnings[0], "would die with host near")
	app := m.deploy("prod", shop, false).IDs[0]
	for _, h := range []*host{far, near} {
		assert.NotContains(t, m.problems(), "snapshot store")
		m.change(func(tx *dao.Tx) {
			tx.SetData(m.store.Holdings(app), domain.Data{Volumes: map[string]domain.LiveVolume{"db": {Copy: domain.Copy{HostID: h.id}, CreatedAt: time.Now()}}})
		})
	}
	assert.Contains(t, m.problems(), "would die with host near")
	assert.Contains(t, m.store.StoreRisk(&domain.SnapshotStore{Endpoint: "http://localhost:9000"}, near.id), "would die")
	assert.Empty(t, m.store.StoreRisk(&domain.SnapshotStore{Endpoint: "http://localhost:9000"}, far.id))

	m.change(func(tx *dao.Tx) {
		catalog := m.store.Catalog(app)
		catalog.Snapshots = []domain.Snapshot{{ID: "one", Store: "disk"}}
		tx.PutCatalog(catalog)
	})
	stop()
	eventually(t, func() bool { return strings.Contains(m.problems(), "master owner, which is down") })
	m.refused(domain.Conflict, "holds snapshot store disk")(m.Cluster.RemoveMaster(m.ctx, "owner"))
}
