package dao

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/steady"
)

// elsewhere is an embedded tree that passes for one on other machines. It counts calls, and may refuse commits.
type elsewhere struct {
	coordinator.Backend
	calls  atomic.Int64
	refuse atomic.Pointer[func([]coordinator.Op) bool]
}

func (e *elsewhere) String() string { return "elsewhere" }

func (e *elsewhere) Connect(ctx context.Context, as coordinator.Identity) (coordinator.Session, error) {
	session, err := e.Backend.Connect(ctx, as)
	return watched{session, e}, err
}

type watched struct {
	coordinator.Session
	*elsewhere
}

func (w watched) Get(ctx context.Context, path string, watcher coordinator.Watcher) (coordinator.Node, error) {
	w.calls.Add(1)
	return w.Session.Get(ctx, path, watcher)
}

func (w watched) Commit(ctx context.Context, ops ...coordinator.Op) error {
	if refuse := w.refuse.Load(); refuse != nil && (*refuse)(ops) {
		return coordinator.ErrUnavailable
	}
	if filepath.Dir(ops[0].Path) != liveMastersDir {
		w.calls.Add(1)
	}
	return w.Session.Commit(ctx, ops...)
}

// onAnother is the same cluster's site on a coordinator that is empty.
func (s *site) onAnother() (*site, *elsewhere) {
	backend := &elsewhere{Backend: openEmbedded(s.t)}
	return &site{t: s.t, ctx: s.ctx, backend: backend, cluster: s.cluster}, backend
}

func copyingSite(t *testing.T) (*site, *elsewhere) {
	backend := &elsewhere{Backend: openEmbedded(t)}
	return newSite(t, backend, newCluster(t)), backend
}

// startIn starts a master that has a data directory.
func (s *site) startIn(dir string, seen Position) running {
	id := filepath.Base(dir)
	store, err := NewStore(Config{
		Backend: s.backend, Cluster: s.cluster, Self: Master{ID: id, Name: id, Address: id}, Log: slog.New(slog.DiscardHandler),
		Dir: dir, Seen: seen, Remember: func(p Position) error { seen = p; return nil },
	})
	require.NoError(s.t, err)
	ctx, cancel := context.WithCancel(s.ctx)
	var run sync.WaitGroup
	run.Go(func() { store.Run(ctx) })
	stop := func() Position { cancel(); run.Wait(); return seen }
	s.t.Cleanup(func() { stop() })
	return running{Store: store, T: s.t, stop: stop}
}

// rest lets simulated time pass until the copy must be current.
func (r running) rest() {
	r.Helper()
	r.ready()
	time.Sleep(3 * (copyGather + copyPause))
	own, _ := r.OwnCopy()
	require.Equal(r.T, r.position(), own.Position)
}

// lasting is all that a recovery must bring back as it was.
func (r raw) lasting() (data []string) {
	for _, dir := range []string{appsDir, poolsDir, hostsDir, reportsDir, aliveDir, blobsDir, deploymentsDir, jobsDir, talliesDir, mastersDir} {
		for _, name := range r.list(dir) {
			data = append(data, dir+"/"+name+string(r.node(dir+"/"+name).Data))
			for _, chunk := range r.list(dir + "/" + name) {
				data = append(data, chunk+string(r.node(dir+"/"+name+"/"+chunk).Data))
			}
		}
	}
	slices.Sort(data)
	return data
}

func TestEveryPartOfTheTreeIsCopiedOrMeantNotToBe(t *testing.T) {
	s, _ := copyingSite(t)
	read := []string{blobsDir, deploymentsDir, talliesDir}
	left := []string{rootDir, editsPath, plansPath, leadersDir, termsDir, liveMastersDir, aliveDir, stocksDir, receiptsDir, tokensDir}
	assert.ElementsMatch(t, emptyNodes(), slices.Concat(s.startIn(t.TempDir(), Position{}).copier.dirs, read, left))
}

func TestRecoverFromTheCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, backend := copyingSite(t)
		dir := t.TempDir()
		a := s.startIn(dir, Position{})
		a.ready()
		a.addHost("h1")
		a.addHost("gone")
		s.raw().do(coordinator.Set(child(reportsDir, "gone"), encode(domain.Report{Name: "gone"}), 0))
		a.ready()
		a.do(func(tx *Tx) error { tx.SetHost(a.Host("gone"), a.Host("gone").DeclaredGone()); return nil })
		a.setApp("removed", "x")
		a.rest()
		early, _ := s.onAnother()
		seen := a.stop()
		require.NoError(t, Move(s.ctx, s.backend, early.backend, s.cluster, time.Now()))
		record, _, err := readCluster(s.ctx, early.raw())
		require.NoError(t, err)
		record.Epoch = seen.Epoch
		early.raw().do(coordinator.Set(clusterPath, encode(record), 0))

		other := s.store()
		other.do(func(tx *Tx) error { tx.RemoveApp(other.App("removed")); return nil })
		other.stop()
		a = s.startIn(dir, seen)
		a.ready()
		big := a.setApp("big", noise(1200<<10))
		a.do(func(tx *Tx) error {
			_, err := tx.AddJob(domain.Job{PoolID: domain.DefaultPool, JobSpec: domain.JobSpec{Name: "j", Kind: domain.JobLoad}}, a.App("big"), Brief{})
			return err
		})
		require.NoError(t, a.assign(a.lead(), Premises{}, domain.Assignment{Revision: big}))
		a.rest()

		calls, file := backend.calls.Load(), filepath.Join(dir, copyFileName)
		idle, err := os.ReadFile(file)
		require.NoError(t, err)
		time.Sleep(markEvery)
		later, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.True(t, slices.Equal(idle, later), "an idle cluster's copy is not written")
		assert.LessOrEqual(t, backend.calls.Load()-calls, int64(markEvery/renewEvery)+1, "it reads only its own renewals")
		require.ErrorContains(t, a.Recover(s.ctx, time.Now()), "nothing was changed", "data that is in use stays")
		seen = a.stop()
		isGone := func(node string) bool { return strings.HasPrefix(node, hostsDir+"/gone") }
		want := slices.DeleteFunc(s.raw().lasting(), isGone)

		empty, flaky := s.onAnother()
		for _, to := range []*site{empty, early} {
			spare := filepath.Join(t.TempDir(), filepath.Base(dir))
			require.NoError(t, os.CopyFS(spare, os.DirFS(dir)))
			b := to.startIn(spare, Position{}) // the copy alone shows that data was lost
			eventually(t, b.Holding)
			if to == empty {
				flaky.refuse.Store(new(func(ops []coordinator.Op) bool { return filepath.Dir(ops[len(ops)-1].Path) == workDir }))
				require.Error(t, b.Recover(s.ctx, time.Now()))
				flaky.refuse.Store(nil)
				require.NotEmpty(t, to.raw().list(appsDir), "it was cut short half-way")
				time.Sleep(2 * recheckPause)
				b.holds(errPartial, "")
				require.ErrorContains(t, b.Accept(s.ctx, time.Now()), "cut short")
			}
			require.NoError(t, b.Recover(s.ctx, time.Now()))
			b.rest()
			assert.True(t, slices.Equal(want, slices.DeleteFunc(to.raw().lasting(), isGone)))
			assert.Equal(t, to == empty, b.Host("gone").Gone(), "a report that is found may be of a host that is back")
			agent := to.agent()
			require.NoError(t, agent.Announce(s.ctx, &domain.Report{}))
			stored, err := agent.Work(s.ctx, nil)
			require.NoError(t, err)
			work, stamp, err := stored.Read()
			require.NoError(t, err)
			assert.Equal(t, big, work.Assignments[0].Revision)
			assert.Greater(t, stamp.Epoch, seen.Epoch)
		}
	})
}

func TestTheCopyNeverHoldsPartOfAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, backend := copyingSite(t)
		a := s.startIn(t.TempDir(), Position{})
		a.ready()
		writer := s.connect(masterIdentity(s.cluster.Key)).Session.(watched).Session
		// Each look at the coordinator is followed by a change, but for every so many.
		var changes atomic.Int32
		backend.refuse.Store(new(func(ops []coordinator.Op) bool {
			if n := changes.Load(); ops[0].Kind == coordinator.OpCheck && backend.calls.Load()%7 < 3 && changes.CompareAndSwap(n, n+1) {
				pool := domain.NewPool(strconv.Itoa(int(n)), time.Now())
				assert.NoError(t, writer.Commit(context.WithoutCancel(s.ctx), append(newPoolOps(pool, a.grant), coordinator.Set(editsPath, nil, coordinator.AnyVersion))...))
			}
			return false
		}))
		for last, tries := int32(0), 0; last < 20; tries++ {
			require.Less(t, tries, 1000)
			a.copier.due.Wake()
			time.Sleep(copyPause)
			about, nodes, err := a.copier.load(s.cluster.ID, rootDir)
			require.NoError(t, err)
			if about != nil {
				last = about.Edits
				require.Len(t, nodes, 1+2+2*int(last), "the master, and a pool and its backlog for each edit and the default")
			}
		}
		a.stop()
	})
}

func TestADamagedOrDeletedCopyIsBegunAnew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := copyingSite(t)
		dir := t.TempDir()
		a := s.startIn(dir, Position{})
		a.ready()
		a.addPool("needle")
		a.rest()
		seen, file := a.stop(), filepath.Join(dir, copyFileName)
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(file, bytes.ReplaceAll(data, []byte("pools/needle"), []byte("pools/noodle")), 0o600))

		empty, _ := s.onAnother()
		b := empty.startIn(dir, seen)
		require.ErrorContains(t, b.Recover(s.ctx, time.Now()), "damaged at /serviced/pools/noodle")
		b.stop()
		a = s.startIn(dir, seen)
		a.rest()
		_, nodes, err := a.copier.load(s.cluster.ID, poolsDir)
		require.NoError(t, err)
		assert.Len(t, nodes, 2)

		require.NoError(t, os.Remove(file))
		a.addPool("later")
		a.rest()
		a.stop()
		_, nodes, err = a.copier.load(s.cluster.ID, poolsDir)
		require.NoError(t, err)
		assert.Len(t, nodes, 3, "one that is deleted is made again, whole")
	})
}

func TestAcceptingOlderDataDeletesNoCopyOfAVolume(t *testing.T) {
	s := onEmbedded(t)
	a := s.store()
	a.addHost("h1")
	a.setApp("app", "x")
	at := func(generation int64) domain.Copy {
		return domain.Copy{Name: "db", Generation: generation, PoolID: domain.DefaultPool, HostID: "h1"}
	}
	a.do(func(tx *Tx) error {
		tx.SetData(a.Holdings("app"), domain.Data{
			Generation: 6, Volumes: map[string]domain.LiveVolume{"db": {Copy: at(0)}},
			Spares: []domain.SpareCopy{{Copy: at(1), Doomed: true}, {Copy: at(3), SavedAs: "snapshot"}, {Copy: at(5)}},
		})
		agenda := a.Agenda("app")
		_, err := agenda.Add(domain.Operation{Kind: domain.OperationRollback}, time.Now())
		agenda.Queue[0].Staged = []domain.Copy{at(5)}
		tx.PutAgenda(agenda)
		return err
	})
	require.NoError(t, s.agent().SetStock(s.ctx, &domain.Stock{Copies: []domain.StockedCopy{
		{App: "app", Name: "db"}, {App: "app", Name: "db", Generation: 5}, {App: "app", Name: "db", Generation: 7},
		{App: "app", Name: "unentered", Generation: 6}, {App: "unknown", Name: "db"},
	}}))

	require.NoError(t, a.Accept(s.ctx, time.Now()))
	b := s.store()
	data := b.App("app").Data.Clone()
	require.Len(t, data.Spares, 4)
	for i, spare := range data.Spares {
		assert.Equal(t, domain.SpareCopy{Copy: at(int64(2*i + 1)), Why: spare.Why}, spare)
	}
	unentered := data.Live("unentered", &domain.Pool{}, "another")
	assert.Equal(t, domain.Copy{Name: "unentered", Generation: 6, PoolID: domain.DefaultPool, HostID: "h1"}, unentered.Copy, "its users go where it is")
	assert.True(t, unentered.Filled)
	retired := data.Clone()
	retired.Retire("db", "", false)
	assert.Greater(t, retired.Live("db", &domain.Pool{}, "h1").Generation, int64(100), "a volume that is begun anew shares no spare's directory")
	assert.Greater(t, data.Reserve(), int64(100), "a new copy takes the place of none, even on a host that is away")
	assert.Empty(t, b.Agenda("app").Queue)
	assert.Equal(t, domain.OperationFailed, b.Agenda("app").Ended[0].State)
	assert.Equal(t, at(0), b.Holdings("unknown").Data.Spares[0].Copy)
}

func TestRecoveryListsWhatReturningHostsHave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := copyingSite(t)
		dir := t.TempDir()
		a := s.startIn(dir, Position{})
		a.ready()
		a.addHost("h1")
		a.addHost("dead")
		a.setApp("app", "x")
		controls := manyControls(20_000)
		a.do(func(tx *Tx) error { tx.SetControls(a.App("app"), controls); return nil })
		a.rest()
		require.NotEmpty(t, a.App("app").annex)

		empty, _ := s.onAnother()
		b, agent := empty.startIn(dir, a.stop()), empty.agent()
		eventually(t, b.Holding)
		var recovery sync.WaitGroup
		recovery.Go(func() { assert.NoError(t, b.Recover(s.ctx, time.Now())) })
		time.Sleep(stockPatience / 2)
		require.NoError(t, agent.SetStock(s.ctx, &domain.Stock{Copies: []domain.StockedCopy{{App: "app", Name: "db", Generation: 7}, {App: "later", Name: "db"}}}))
		recovery.Wait()
		b.rest()
		assert.Len(t, b.App("app").Data.Spares, 1)
		assert.Equal(t, controls, b.App("app").Controls, "its annex is back, and outlives the new spare")
		require.NotNil(t, b.Holdings("later"))
		assert.Equal(t, foundDeployment, b.Holdings("later").Deployment)
	})
}

func TestAgeTimeFollowsNoClockThatIsAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const year = 365 * 24 * time.Hour
		s, dir := onEmbedded(t), t.TempDir()
		require.NoError(t, recordFormat.WriteFile(filepath.Join(dir, clockFile), steady.Mark{Time: time.Now().Add(-year), Doubted: 24*time.Hour - 2*markEvery}))
		leapt := s.startIn(dir, Position{})
		leapt.ready()
		fresh := s.store()
		assert.Equal(t, year, time.Since(leapt.AgeTime()))
		assert.Equal(t, year-steady.Slack, time.Since(fresh.AgeTime()), "a new master takes another's word")

		fresh.stop()
		time.Sleep(markEvery + time.Second)
		leapt = s.startIn(dir, leapt.stop())
		assert.GreaterOrEqual(t, time.Since(leapt.AgeTime()), year)
		time.Sleep(markEvery)
		assert.Zero(t, time.Since(leapt.AgeTime()))
	})
}
