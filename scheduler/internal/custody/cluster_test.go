package custody_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/coordinator/embedded"
	"serviced/dao"
	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/internal/vault"
	"serviced/scheduler"
	"serviced/scheduler/strategy"
)

const appID = "shop"

// cluster is two real schedulers and a real store on one embedded tree, with fake hosts, under synctest's clock.
type cluster struct {
	t        *testing.T
	tree     *embedded.Tree
	identity dao.Cluster
	// store stands in for the facade.
	store    *dao.Store
	raw      coordinator.Session
	storeDir string
	running  sync.WaitGroup

	mu    sync.Mutex // also guards the hosts
	hosts map[string]*host
	// disks has the one file of each copy, and used the copies that an instance has had.
	disks  map[domain.Copy]string
	used   map[domain.Copy]bool
	writes int
	// points are the leaders' calls and writes so far. trap, if set, is given each to carry out.
	points []string
	trap   func(point string, do func() error) error
}

// quickDir is in memory if it can be, since these tests sync thousands of times.
func quickDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "custody")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// inCluster has hosts a, b and c, and an application whose db writes on a and whose web writes on b.
func inCluster(t *testing.T, test func(c *cluster)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, storeDir: quickDir(t), hosts: map[string]*host{}, disks: map[domain.Copy]string{}, used: map[domain.Copy]bool{}}
		var err error
		c.tree, err = embedded.Open(quickDir(t))
		require.NoError(t, err)
		t.Cleanup(func() {
			c.running.Wait()
			require.NoError(t, c.tree.Close())
		})
		c.identity, err = dao.NewCluster(time.Now())
		require.NoError(t, err)
		require.NoError(t, dao.Found(t.Context(), c.tree, c.identity, time.Now()))
		c.raw, err = c.tree.Connect(t.Context(), coordinator.Identity{Name: "master", Password: c.identity.Key.Password("master")})
		require.NoError(t, err)
		c.store = c.startMaster("z-facade", c.tree)
		c.deleteAll("/serviced/live-masters")
		store := domain.SnapshotStore{Name: "main", Location: c.storeDir}
		store.Mark, err = c.store.TryStore(t.Context(), store, dao.S3Keys{})
		require.NoError(t, err)
		c.update(func(tx *dao.Tx) error { tx.AddSnapshotStore(store, dao.S3Keys{}); return nil })
		for _, id := range []string{"m1", "m2"} {
			store := c.startMaster(id, trapped{c.tree, c})
			c.running.Go(func() {
				scheduler.Run(t.Context(), store, strategy.Builtin(), logger(t, id), scheduler.WithCustodians(c))
			})
		}
		c.join("a", domain.DefaultPool)
		c.join("b", domain.DefaultPool)
		c.update(func(tx *dao.Tx) error {
			return tx.AddApp(shop(), map[string]domain.Control{appID: {Run: true}, "db": {Run: true}, "web": {Run: true}})
		})
		c.settle()
		c.join("c", domain.DefaultPool)
		test(c)
	})
}

func logger(t *testing.T, master string) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})).With("master", master)
}

func shop() []domain.Service {
	service := func(id, parent string) domain.Service {
		s := domain.Service{ID: id, ParentServiceID: parent, PoolID: domain.DefaultPool, DeploymentID: "prod", Settings: domain.Settings{Name: id}}
		if parent != "" {
			s.Instances, s.ImageID, s.ImagePin.ID, s.RAMCommitment = 1, "image", "sha256:one", "1G"
			s.Volumes = []domain.Volume{{ResourcePath: id, ContainerPath: "/data"}}
		}
		return s
	}
	db, web := service("db", appID), service("web", appID)
	db.Snapshot, db.StartLevel = domain.SnapshotHooks{Pause: "flush", Resume: "go on"}, 1
	return []domain.Service{service(appID, ""), db, web}
}

func (c *cluster) startMaster(id string, backend coordinator.Backend) *dao.Store {
	store, err := dao.NewStore(dao.Config{
		Backend: backend, Cluster: c.identity, Self: dao.Master{ID: id, Name: id, Address: id + ":4979"},
		Remember: func(dao.Position) error { return nil }, Log: logger(c.t, id),
	})
	require.NoError(c.t, err)
	c.running.Go(func() { store.Run(c.t.Context()) })
	pass(0)
	return store
}

// pass moves the clock, and returns when nothing is left to do.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// trapped passes the leaders' writes of data through the cluster's trap. Those of progress count as no edit, and go by.
type trapped struct {
	coordinator.Backend
	c *cluster
}

func (b trapped) Connect(ctx context.Context, as coordinator.Identity) (coordinator.Session, error) {
	session, err := b.Backend.Connect(ctx, as)
	return trappedSession{session, b.c}, err
}

type trappedSession struct {
	coordinator.Session
	c *cluster
}

func (s trappedSession) Commit(ctx context.Context, ops ...coordinator.Op) error {
	touches := func(prefix string) bool {
		return slices.ContainsFunc(ops, func(op coordinator.Op) bool { return strings.HasPrefix(op.Path, prefix) })
	}
	if !touches("/serviced/operations/") || !touches("/serviced/meta/edits") {
		return s.Session.Commit(ctx, ops...)
	}
	return s.c.point("write", func() error { return s.Session.Commit(ctx, ops...) })
}

func (c *cluster) point(name string, do func() error) error {
	c.mu.Lock()
	c.points = append(c.points, name)
	trap := c.trap
	c.write()
	c.mu.Unlock()
	if trap != nil {
		return trap(name, do)
	}
	return do()
}

func (c *cluster) setTrap(trap func(point string, do func() error) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trap, c.points = trap, nil
}

// once sets a trap for the next point that starts with a prefix.
func (c *cluster) once(prefix string, trap func(do func() error) error) {
	var first sync.Mutex
	c.setTrap(func(point string, do func() error) error {
		if strings.HasPrefix(point, prefix) && first.TryLock() {
			return trap(do)
		}
		return do()
	})
}

func (c *cluster) seen(prefixes ...string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.points), func(point string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(point, prefix) })
	})
}

// depose ends every term without telling its holder.
func (c *cluster) depose() {
	c.deleteAll("/serviced/terms")
	c.deleteAll("/serviced/leaders")
}

func (c *cluster) deleteAll(dir string) {
	names, _ := c.raw.Children(c.t.Context(), dir, nil)
	for _, name := range names {
		_ = c.raw.Commit(c.t.Context(), coordinator.Delete(dir+"/"+name, coordinator.AnyVersion))
	}
}

func (c *cluster) update(change func(*dao.Tx) error) {
	c.t.Helper()
	require.NoError(c.t, c.store.Update(c.t.Context(), change))
	require.NoError(c.t, c.store.Sync(c.t.Context()))
}

func (c *cluster) editServices(edit func(services []domain.Service) []domain.Service) {
	c.update(func(tx *dao.Tx) error { return tx.SetServices(c.app(), edit(c.app().CopyServices())) })
}

func (c *cluster) editCatalog(edit func(*dao.Catalog)) {
	c.update(func(tx *dao.Tx) error {
		catalog := c.store.Catalog(appID)
		edit(catalog)
		tx.PutCatalog(catalog)
		return nil
	})
}

func (c *cluster) editAgenda(edit func(*dao.Agenda)) {
	c.update(func(tx *dao.Tx) error {
		agenda := c.store.Agenda(appID)
		edit(agenda)
		tx.PutAgenda(agenda)
		return nil
	})
}

func (c *cluster) editHost(id string, edit func(*dao.Host) domain.Host) {
	c.update(func(tx *dao.Tx) error { tx.SetHost(c.store.Host(id), edit(c.store.Host(id))); return nil })
}

func (c *cluster) app() *dao.App                { return c.store.App(appID) }
func (c *cluster) data() domain.Data            { return c.store.Holdings(appID).Data }
func (c *cluster) snapshots() []domain.Snapshot { return c.store.Catalog(appID).Snapshots }
func (c *cluster) home(volume string) string    { return c.data().Volumes[volume].HostID }

func (c *cluster) ask(op domain.Operation) (id string) {
	c.editAgenda(func(agenda *dao.Agenda) { id, _ = agenda.Add(op, time.Now()) })
	return id
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	for step, waited := 50*time.Millisecond, time.Duration(0); !done(); step, waited = min(2*step, 2*time.Second), waited+step {
		if waited > time.Hour {
			c.t.Fatalf("no %s: %+v\n%+v\n%+v", what, c.store.Agenda(appID).Queue, c.store.Holdings(appID), c.store.Pool(domain.DefaultPool).Backlog)
		}
		pass(step)
	}
}

func (c *cluster) outcome(id string) domain.Operation {
	c.t.Helper()
	c.await("outcome", func() bool { return c.store.Agenda(appID).Operation(id).Ended() })
	return *c.store.Agenda(appID).Operation(id)
}

func (c *cluster) try(op domain.Operation) domain.Operation {
	c.t.Helper()
	return c.outcome(c.ask(op))
}

func (c *cluster) do(op domain.Operation) domain.Operation {
	c.t.Helper()
	ended := c.try(op)
	require.Empty(c.t, ended.Error)
	return ended
}

func (c *cluster) snapshot() string {
	c.t.Helper()
	return c.do(domain.Operation{Kind: domain.OperationSnapshot}).Snapshot
}

// settle waits until nothing is halted, locked, paused, doomed or under way, and every service writes to a copy that is known to exist.
func (c *cluster) settle() {
	c.t.Helper()
	c.await("rest", func() bool {
		data := c.data()
		if len(c.store.Agenda(appID).Queue) > 0 || data.Halted != "" || slices.ContainsFunc(data.Spares, func(s domain.SpareCopy) bool { return s.Doomed }) {
			return false
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		writing := c.write()
		return !slices.ContainsFunc(c.app().Services[1:], func(s *domain.Service) bool {
			v := data.Volumes[s.ID]
			return !v.Filled || v.Locked != "" || !writing[v.Copy]
		})
	})
}

// content is what a live volume holds.
func (c *cluster) content(volume string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.disks[c.data().Volumes[volume].Copy]
}

func (c *cluster) scribble(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, v := range c.data().Volumes {
		c.disks[v.Copy] += text
	}
}

// stored reads all of a snapshot, by the catalog as it is.
func (c *cluster) stored(id string) (map[string]string, error) {
	ctx := c.t.Context()
	shelf, err := c.store.OpenShelf(ctx, "main", appID)
	if err != nil {
		return nil, err
	}
	repo, err := vault.Open(ctx, shelf.Backend, shelf.Access)
	if err != nil {
		return nil, err
	}
	m, err := repo.Manifest(ctx, id)
	if err != nil {
		return nil, err
	}
	contents, err := map[string]string{}, errors.Join(repo.Damage()...)
	for _, v := range m.Volumes {
		content, failure := readTree(ctx, repo, v.Tree)
		contents[v.Name], err = content, errors.Join(err, failure)
	}
	for _, image := range m.Images {
		err = errors.Join(err, readImage(ctx, repo, image))
	}
	return contents, err
}

func (c *cluster) mustRead(id string) map[string]string {
	c.t.Helper()
	contents, err := c.stored(id)
	require.NoError(c.t, err)
	return contents
}

// objects lists a directory of the application's part of the store.
func (c *cluster) objects(dir string) (paths []string) {
	dir = fmt.Sprintf("%s/apps/%s/%s/", c.storeDir, appID, dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		paths = append(paths, dir+entry.Name())
	}
	return paths
}

func (c *cluster) Custodian(hostID, _ string) rpc.Custodian {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hosts[hostID]
}
