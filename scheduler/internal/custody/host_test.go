package custody_test

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/filetree"
	"serviced/internal/rpc"
	"serviced/internal/vault"
)

// host runs what it is assigned, and is a Custodian that fails the test on any order that could lose data.
type host struct {
	*cluster
	id, pool string
	session  *dao.HostSession
	changed  await.Signal
	// stubborn keeps its instances from stopping.
	dead, stubborn bool
	images         []string
	instances      map[string]*instance

	attempt int64
	job     job
}

type instance struct {
	domain.Assignment
	copies []domain.Copy
}

// job is what the present attempt has begun on a host.
type job struct {
	save  *rpc.SaveOrder
	taken map[domain.Copy]string
	// paused holds until the deadline, and lapsed is set if that was ever missed.
	paused   []string
	deadline time.Time
	lapsed   bool
}

func (c *cluster) join(id, pool string) {
	h := &host{cluster: c, id: id, pool: pool, changed: await.NewSignal(), images: []string{"sha256:one"}, instances: map[string]*instance{}}
	report := domain.Report{Name: id, Cores: 4, Memory: 8 << 30, Runtimes: []domain.Runtime{domain.RuntimeDocker}}
	c.update(func(tx *dao.Tx) error { tx.AddHost(domain.Host{ID: id, PoolID: pool}, report); return nil })
	var err error
	h.session, err = dao.ConnectHost(c.t.Context(), c.tree, id, c.identity.HostPassword(id))
	require.NoError(c.t, err)
	require.NoError(c.t, h.session.Announce(c.t.Context(), &report))
	c.mu.Lock()
	c.hosts[id] = h
	c.mu.Unlock()
	c.running.Go(func() { h.run(c.t.Context(), report) })
	pass(0)
}

func (c *cluster) change(hostID string, change func(*host)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c.hosts[hostID])
	c.hosts[hostID].changed.Wake()
}

func (c *cluster) kill(hostID string) {
	c.change(hostID, func(h *host) {
		h.dead = true
		clear(h.instances)
		h.session.Close()
	})
}

func (h *host) run(ctx context.Context, report domain.Report) {
	for {
		node, err := h.session.Work(ctx, h.changed)
		if err != nil || h.store.Sync(ctx) != nil {
			return
		}
		work, _, _ := node.Read()
		stock := h.follow(work, &report)
		if h.session.Report(ctx, &report) != nil || h.session.SetStock(ctx, stock) != nil {
			return
		}
		select {
		case <-h.changed:
		case <-ctx.Done():
			return
		}
	}
}

func (h *host) follow(work *domain.Work, report *domain.Report) *domain.Stock {
	h.mu.Lock()
	defer h.mu.Unlock()
	running := map[string]*instance{}
	report.Instances = map[string]domain.InstanceReport{}
	for _, a := range work.Assignments {
		key, state := a.Key(), domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy}
		switch i := h.instances[key]; {
		case a.Order == domain.OrderHold:
			state = domain.InstanceReport{State: domain.InstanceReady}
		case a.Order == domain.OrderStop && (i == nil || !h.stubborn):
			state = domain.InstanceReport{State: domain.InstanceStopped}
		default:
			if i == nil {
				i = h.start(a)
			}
			if running[key] = i; i == nil {
				delete(running, key)
				state = domain.InstanceReport{State: domain.InstanceFailed}
			}
		}
		report.Instances[key] = state
	}
	h.instances = running
	stock := &domain.Stock{}
	for one := range h.disks {
		if h.reaches(one) {
			stock.Copies = append(stock.Copies, domain.StockedCopy{App: appID, Name: one.Name, Generation: one.Generation, Shared: one.HostID == ""})
		}
	}
	for _, id := range h.images {
		stock.Images = append(stock.Images, domain.Image{ID: id})
	}
	return stock
}

func (h *host) reaches(one domain.Copy) bool {
	return one.HostID == h.id || (one.HostID == "" && one.PoolID == h.pool)
}

func (h *host) start(a domain.Assignment) *instance {
	app, i := h.store.App(a.App), &instance{Assignment: a}
	if app == nil || h.dead || app.Data.Stamp(a.Volumes.List(), &h.store.Pool(h.pool).Pool) != a.Data {
		return nil
	}
	for _, name := range a.Volumes.List() {
		live := app.Data.Volumes[name]
		if _, exists := h.disks[live.Copy]; !exists {
			assert.False(h.t, live.Filled, "volume %s is live and missing", name)
			h.disks[live.Copy] = "new " + name
		}
		assert.True(h.t, h.reaches(live.Copy), "volume %s is not on host %s", name, h.id)
		h.used[live.Copy], i.copies = true, append(i.copies, live.Copy)
	}
	return i
}

// write has every instance that is not paused add the same number to its volumes, which it returns. It needs the lock.
func (c *cluster) write() map[domain.Copy]bool {
	c.writes++
	written := map[domain.Copy]bool{}
	for _, h := range c.hosts {
		for _, i := range h.instances {
			for _, one := range i.copies {
				if !written[one] && (!slices.Contains(h.job.paused, i.Service) || time.Now().After(h.job.deadline)) {
					c.disks[one], written[one] = fmt.Sprint(c.disks[one], " ", c.writes), true
				}
			}
		}
	}
	return written
}

// serve runs a call under the lock, unless a later attempt has been heard of.
func (h *host) serve(name string, order rpc.Order, do func() error) error {
	return h.point(name+" "+h.id, func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		switch {
		case h.dead:
			return errors.New("connection refused")
		case order.Attempt < h.attempt:
			return errors.New("a later leader has taken over")
		case order.Attempt > h.attempt:
			h.attempt, h.job = order.Attempt, job{}
		}
		return do()
	})
}

// withRepo opens the store as a master would serve it to this host.
func (h *host) withRepo(ctx context.Context, order rpc.Order, shelf rpc.Shelf, do func(*vault.Repo) error) error {
	backend, err := h.store.ServeShelf(ctx, h.id, order, shelf.Store)
	if err != nil {
		return err
	}
	repo, err := vault.Open(ctx, backend, shelf.Access)
	if err != nil {
		return err
	}
	return do(repo)
}

func (h *host) upload(ctx context.Context, order rpc.Order, shelf rpc.Shelf, saved *rpc.Saved, put func(*vault.Writer) error) error {
	return h.withRepo(ctx, order, shelf, func(repo *vault.Repo) error {
		w := repo.NewWriter(ctx)
		defer w.Close()
		if err := put(w); err != nil {
			return err
		}
		index, added, err := w.Flush()
		if saved.Added = domain.Bytes(added); index != "" {
			saved.Indexes = []string{index}
		}
		return err
	})
}

func (h *host) Begin(_ context.Context, order rpc.SaveOrder, progress rpc.Progress) error {
	progress(10, 100)
	return h.serve("begin", order.Order, func() error { h.job.save, h.job.taken = &order, nil; return nil })
}

func (h *host) Pause(_ context.Context, order rpc.PauseOrder) error {
	return h.serve(fmt.Sprintf("pause%v%v", order.Hooks, order.Freeze), order.Order, func() error {
		h.job.lapsed = h.job.lapsed || (!h.job.deadline.IsZero() && time.Now().After(h.job.deadline))
		h.job.paused, h.job.deadline = slices.Concat(h.job.paused, order.Hooks, order.Freeze), time.Now().Add(order.Lease)
		return nil
	})
}

func (h *host) Take(_ context.Context, order rpc.Order) error {
	return h.serve("take", order, func() error {
		if h.job.save == nil {
			return errors.New("nothing has been begun")
		}
		h.job.taken = map[domain.Copy]string{}
		for _, one := range h.job.save.Copies {
			assert.True(h.t, h.reaches(one.Copy))
			if content, exists := h.disks[one.Copy]; exists {
				h.job.taken[one.Copy] = content
			} else if one.Filled {
				return errors.New("a directory is missing")
			}
		}
		return nil
	})
}

func (h *host) Resume(_ context.Context, order rpc.Order) error {
	return h.serve("resume", order, func() error {
		held := !h.job.lapsed && !time.Now().After(h.job.deadline)
		h.job.paused, h.job.deadline, h.job.lapsed = nil, time.Time{}, false
		if !held {
			return errors.New("the pause did not hold")
		}
		return nil
	})
}

func (h *host) Finish(ctx context.Context, order rpc.Order, _ rpc.Progress) (*rpc.Saved, error) {
	var ended job
	saved := &rpc.Saved{}
	err := h.serve("finish", order, func() error {
		ended, h.job.save, h.job.taken = h.job, nil, nil
		if ended.taken == nil {
			return errors.New("nothing has been taken")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return saved, h.upload(ctx, order, ended.save.Shelf, saved, func(w *vault.Writer) error {
		for one, content := range ended.taken {
			tree, err := writeTree(w, content)
			if err != nil {
				return err
			}
			saved.Copies = append(saved.Copies, rpc.SavedCopy{Copy: one, Tree: tree, Size: domain.Bytes(len(content))})
		}
		return nil
	})
}

func (h *host) Abandon(_ context.Context, order rpc.Order) error {
	return h.serve("abandon", order, func() error { h.job = job{}; return nil })
}

func (h *host) Restore(ctx context.Context, order rpc.RestoreOrder, _ rpc.Progress) error {
	var content, base string
	err := h.withRepo(ctx, order.Order, order.Shelf, func(repo *vault.Repo) (err error) {
		if content, err = readTree(ctx, repo, order.Tree); err == nil && order.Base != "" {
			base, err = readTree(ctx, repo, order.Base)
		}
		return err
	})
	if err != nil {
		return err
	}
	return h.serve("restore", order.Order, func() error {
		assert.True(h.t, h.reaches(order.Copy) && !h.used[order.Copy], "a restore into %+v", order.Copy)
		if held, exists := h.disks[order.Copy]; exists {
			assert.Equal(h.t, base, held)
		}
		h.disks[order.Copy] = content
		return nil
	})
}

func (h *host) Unused(context.Context, string, []domain.Copy) error {
	return h.point("unused "+h.id, func() error { return nil })
}

func (h *host) Delete(ctx context.Context, _ string, doomed domain.Copy) error {
	if err := h.store.Sync(ctx); err != nil {
		return err
	}
	h.mu.Lock()
	content, used := h.disks[doomed], h.used[doomed]
	h.mu.Unlock()
	assert.NotEqual(h.t, h.data().Volumes[doomed.Name].Copy, doomed, "a live copy is deleted")
	if used && !strings.HasPrefix(h.content(doomed.Name), content) {
		assert.True(h.t, slices.ContainsFunc(h.snapshots(), func(s domain.Snapshot) bool {
			contents, _ := h.stored(s.ID)
			return contents[doomed.Name] == content
		}), "the only copy of some data is deleted: %+v", doomed)
	}
	return h.point("delete "+h.id, func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.disks, doomed)
		return nil
	})
}

func (h *host) SaveImage(ctx context.Context, order rpc.ImageOrder, _ rpc.Progress) (*rpc.Saved, error) {
	saved := &rpc.Saved{Image: &order.Image}
	err := h.serve("save-image", order.Order, func() error {
		if !slices.Contains(h.images, order.Image.ID) {
			return domain.Errorf(domain.NotFound, "no such image")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return saved, h.upload(ctx, order.Order, order.Shelf, saved, func(w *vault.Writer) (err error) {
		saved.Image.Archive, _, err = w.Stream(strings.NewReader("layers of " + order.Image.ID))
		return err
	})
}

func (h *host) LoadImage(ctx context.Context, order rpc.ImageOrder, _ rpc.Progress) error {
	if err := h.withRepo(ctx, order.Order, order.Shelf, func(repo *vault.Repo) error { return readImage(ctx, repo, order.Image) }); err != nil {
		return err
	}
	defer h.changed.Wake()
	return h.serve("load-image", order.Order, func() error { h.images = append(h.images, order.Image.ID); return nil })
}

// strays lists the copies that exist and that no record names.
func (c *cluster) strays() []domain.Copy {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(c.disks)), func(one domain.Copy) bool {
		return c.data().Volumes[one.Name].Copy == one || slices.ContainsFunc(c.data().Spares, func(s domain.SpareCopy) bool { return s.Copy == one })
	})
}

func writeTree(w *vault.Writer, content string) (vault.Ref, error) {
	tree := filetree.NewImporter(w)
	defer tree.Close()
	err := cmp.Or(tree.Add(".", &tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}, nil),
		tree.Add("log", &tar.Header{Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(content))}, strings.NewReader(content)))
	if err != nil {
		return "", err
	}
	ref, _, err := tree.Finish()
	return ref, err
}

func readTree(ctx context.Context, repo *vault.Repo, tree vault.Ref) (string, error) {
	var archive bytes.Buffer
	if err := filetree.WriteTar(ctx, repo, tree, "volume", filetree.NewTarWriter(&archive), nil, nil); err != nil {
		return "", err
	}
	for members := tar.NewReader(&archive); ; {
		header, err := members.Next()
		if err != nil {
			return "", err
		}
		if header.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(members)
			return string(content), err
		}
	}
}

func readImage(ctx context.Context, repo *vault.Repo, image vault.Image) error {
	archive, err := repo.Stream(ctx, image.Archive)
	if err != nil {
		return err
	}
	defer archive.Close()
	content, err := io.ReadAll(archive)
	if err == nil && string(content) != "layers of "+image.ID {
		return fmt.Errorf("image %s holds %q", image.ID, content)
	}
	return err
}

func (h *host) CheckShared(context.Context, domain.SharedMount, bool) error { return nil }
