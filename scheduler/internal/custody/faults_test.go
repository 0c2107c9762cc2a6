package custody_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/domain"
)

// fault happens at one call or write of a leader. With survivable, the operation must succeed all the same.
type fault func(c *cluster, point string, do func() error) (survivable bool, err error)

func failure(point string) (survivable bool, err error) {
	if point == "write" {
		return true, coordinator.ErrUncertain
	}
	return false, errors.New("the disk is full")
}

var faults = map[string]fault{
	"failure": func(_ *cluster, point string, _ func() error) (bool, error) { return failure(point) },
	"lost reply": func(_ *cluster, point string, do func() error) (bool, error) {
		_ = do()
		return failure(point)
	},
	"deposed": func(c *cluster, _ string, do func() error) (bool, error) {
		err := do()
		c.depose()
		return true, err
	},
	"deposed while frozen": func(c *cluster, _ string, do func() error) (bool, error) {
		c.depose()
		time.Sleep(3 * time.Second) // its successor is at work by then
		return true, do()
	},
}

// trial readies an operation, and gives the check of its outcome.
type trial func(c *cluster) (domain.Operation, func(ended domain.Operation))

// atEveryPoint repeats an operation with a fault at its first call or write, then at its second, and so on to its last.
func atEveryPoint(t *testing.T, next trial) {
	t.Parallel()
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(c *cluster) {
				n := int32(1)
				for c.tryWithFault(next, fault, n) {
					n++
				}
				require.Greater(c.t, n, int32(4))
				c.editCatalog(discardAll)
				c.await("empty store", func() bool { return len(c.objects("packs"))+len(c.objects("indexes"))+len(c.objects("manifests")) == 0 })
			})
		})
	}
}

func discardAll(catalog *dao.Catalog) {
	for len(catalog.Snapshots) > 0 {
		catalog.Discard("main", catalog.Snapshots[0].ID)
	}
}

func (c *cluster) tryWithFault(next trial, fault fault, n int32) (sprung bool) {
	c.editCatalog(discardAll)
	c.do(domain.Operation{Kind: domain.OperationReclaim})
	op, check := next(c)
	var count atomic.Int32
	var fatal atomic.Bool
	var where atomic.Value
	c.setTrap(func(point string, do func() error) error {
		if count.Add(1) != n {
			return do()
		}
		where.Store(point)
		survivable, err := fault(c, point, do)
		fatal.Store(!survivable)
		return err
	})
	ended := c.try(op)
	pass(4 * time.Second)
	c.setTrap(nil)
	c.t.Logf("point %d, %v: %s %s", n, where.Load(), ended.State, ended.Error)
	c.settle()
	if ended.Error != "" {
		require.True(c.t, fatal.Load(), ended.Error)
		require.Regexp(c.t, "host [abc] cannot .*the disk is full.*; live data is untouched$", ended.Error)
	}
	check(ended)
	require.Empty(c.t, c.data().Spares)
	for _, s := range c.snapshots() {
		c.mustRead(s.ID)
	}
	return where.Load() != nil
}

func TestASnapshotIsListedOnlyIfWholeWhateverFails(t *testing.T) {
	atEveryPoint(t, func(c *cluster) (domain.Operation, func(domain.Operation)) {
		return domain.Operation{Kind: domain.OperationSnapshot}, func(ended domain.Operation) {
			if ended.Error != "" {
				require.Empty(c.t, c.snapshots())
				return
			}
			require.Len(c.t, c.snapshots(), 1)
			c.requireOneMoment(ended.Snapshot)
		}
	})
}

// requireOneMoment checks that a snapshot's volumes end together: web is paused after the db, and may write once more
// for its own host's order and once for that of a host that has only shells to pause.
func (c *cluster) requireOneMoment(id string) {
	last := func(content string) (n int) {
		_, err := fmt.Sscan(content[strings.LastIndexByte(content, ' '):], &n)
		require.NoError(c.t, err)
		return n
	}
	contents := c.mustRead(id)
	require.Contains(c.t, []int{0, 1, 2}, last(contents["web"])-last(contents["db"]))
}

func TestARollbackIsAllOrNothingWhateverFails(t *testing.T) {
	atEveryPoint(t, func(c *cluster) (domain.Operation, func(domain.Operation)) {
		c.editServices(func(services []domain.Service) []domain.Service { services[0].Description = "good"; return services })
		id := c.snapshot()
		c.editServices(func(services []domain.Service) []domain.Service { services[0].Description = "bad"; return services })
		c.scribble(" damage")
		c.change(c.home("db"), func(h *host) { h.images = nil })
		pass(0)
		before, good := c.data().Volumes, c.mustRead(id)
		return domain.Operation{Kind: domain.OperationRollback, Snapshot: id}, func(ended domain.Operation) {
			if ended.Error != "" {
				require.Equal(c.t, before, c.data().Volumes)
				require.Equal(c.t, "bad", c.app().Root().Description)
				require.Len(c.t, c.snapshots(), 1)
				return
			}
			require.Equal(c.t, "good", c.app().Root().Description)
			require.Equal(c.t, "rollback to "+id, c.app().Current().Cause)
			require.False(c.t, c.app().Entry(c.app().Current().Number-1).Rollback, "it was done twice")
			for name, content := range good {
				require.True(c.t, strings.HasPrefix(c.content(name), content))
				require.Equal(c.t, strings.Count(content, "damage"), strings.Count(c.content(name), "damage"))
				require.Contains(c.t, c.mustRead(ended.Saved)[name][len(content):], "damage")
			}
			require.Contains(c.t, c.store.Stock(c.home("db")).Images, domain.Image{ID: "sha256:one"})
		}
	})
}

func TestAMoveLosesNothingWhateverFails(t *testing.T) {
	atEveryPoint(t, func(c *cluster) (domain.Operation, func(domain.Operation)) {
		from, to, content := c.home("db"), "c", c.content("db")
		if from == to {
			to = "a"
		}
		return domain.Operation{Kind: domain.OperationMove, Volumes: []string{"db"}, ToHost: to}, func(ended domain.Operation) {
			if ended.Error != "" {
				to = from
			}
			require.Equal(c.t, to, c.home("db"))
			require.True(c.t, strings.HasPrefix(c.content("db"), content))
			require.Empty(c.t, c.snapshots())
		}
	})
}

func TestAReclaimKeepsWhatIsListedWhateverFails(t *testing.T) {
	atEveryPoint(t, func(c *cluster) (domain.Operation, func(domain.Operation)) {
		old, kept := c.snapshot(), c.snapshot()
		c.editCatalog(func(catalog *dao.Catalog) { catalog.Discard("main", old) })
		return domain.Operation{Kind: domain.OperationReclaim}, func(domain.Operation) {
			require.Len(c.t, c.objects("manifests"), 1)
			require.Empty(c.t, c.store.Catalog(appID).Discarded)
			c.requireOneMoment(kept)
		}
	})
}
