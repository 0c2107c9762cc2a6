package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/domain"
)

func (w *world) misfits() string {
	var hosts []Host
	for _, m := range w.machines {
		hosts = append(hosts, m.stored)
	}
	return strings.Join(Misfits(w.pool, slices.Values(hosts), w.wanted()), "\n")
}

func TestAMisfitNamesTheNearestHost(t *testing.T) {
	const never = "web: no host in pool default could run it, even if empty; the nearest, "
	for _, c := range []struct {
		options []option
		want    string
	}{
		{[]option{memory(8 * gib), count(9)}, ""},
		{[]option{memory(99 * gib), count(0), func(s *Service) { s.Instances = 0 }}, ""},
		{[]option{memory(32 * gib), tolerating("*")}, never + "big, allows 16G of memory, not 32G"},
		{[]option{memory(32 * gib)}, never + "small, allows 8G of memory, not 32G"},
		{[]option{cores(6)}, "web: no host in pool default has the cores that it requests, so it will overcommit one; the nearest, small, allows 4 cores, not 6"},
		{[]option{ofClass(2)}, never + "big, has the taint team=db, which is not tolerated"},
		{[]option{ofClass(3), tolerating("team"), only("ssd")}, never + "big, has CPU class 2, not 3, and is not labelled to meet ssd"},
		{[]option{count(2), apartIn("db")}, "web: its Apart group db needs 2 hosts, but pool default has 1 that could run it"},
		{[]option{count(2), apartIn("db"), tolerating("team")}, ""},
		{[]option{memory(13 * gib), tolerating("*"), bestEffort}, never + "big, allows 12.8G of memory, not 13G"},
		{[]option{func(s *Service) { s.GPU.Count = 1 }}, never + "small, lacks "},
		{[]option{memory(3 * gib), count(2), func(s *Service) { s.Gang = Gang{ID: "web", Path: "web"} }}, ""},
		{[]option{memory(3 * gib), count(3), func(s *Service) { s.Gang = Gang{ID: "web", Path: "web"} }}, "web: its gang would not fit in pool default, even if that were empty: "},
	} {
		w := newWorld(t, "small")
		w.join("big", 8, 16*gib)
		w.host("big").stored.CPUClass, w.host("big").stored.Taints = 2, []domain.Taint{"team=db"}
		w.host("small").drain()
		w.edit("web", c.options...)
		if strings.HasSuffix(c.want, " ") {
			require.Contains(t, w.misfits(), c.want)
		} else {
			require.Equal(t, c.want, w.misfits())
		}
	}
}

func TestAGroupOrAnApplicationCanBeTooLarge(t *testing.T) {
	w := newWorld(t, "a", "b")
	paired := func(s *Service) { s.Colocate = "pair" }
	w.edit("db", memory(5*gib), paired)
	w.edit("web", memory(3*gib), count(3), paired)
	require.Empty(t, w.misfits())
	w.edit("web", memory(4*gib))
	require.Contains(t, w.misfits(), "no host in pool default could run its Colocate group pair, even if empty: ")
	w.pool.AppQuota.Memory = 16 * gib
	require.Regexp(t, "its application needs 17G.* where the quota is 16G.*--quota-memory", w.misfits())
}

func TestAMisfitIsExactlyWhatAnEmptyPoolLeavesWaiting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		w.setPool(func(pool *domain.Pool) {
			pool.MemoryRatio, pool.CPURatio = pick(t, "memory ratio", 1, 0.5, 2), pick(t, "CPU ratio", 0, 1, 1.5)
		})
		for i := range rapid.IntRange(1, 4).Draw(t, "hosts") {
			w.join(fmt.Sprint("h", i), pick[int64](t, "cores", 2, 4), pick(t, "memory", 4*gib, 8*gib))
			m := w.machines[i]
			m.stored.CPUClass = pick(t, "class", 0, 2)
			m.label("rack", pick(t, "rack", "r0", "r1"))
			m.taint(pick(t, "taints", nil, []domain.Taint{"k"})...)
		}
		w.pass(0)
		w.apply("web", memory(pick(t, "memory", gib, 4*gib, 8*gib)), cores(pick[int64](t, "cores", 0, 3, 6)), ofClass(pick(t, "class", 0, 2)),
			tolerating(pick[domain.Toleration](t, "toleration", "j", "k")), only(pick[domain.Constraint](t, "constraint", "rack", "rack=r0")))
		require.Equal(t, len(w.filled()) == 0, strings.Contains(w.misfits(), "could run it"), w.misfits())
	})
}

func TestAPlainServiceIsJudgedByTheFirstHostThatWouldDo(t *testing.T) {
	w := newWorld(t)
	w.edit("web", memory(gib))
	asked := 0
	hosts := func(yield func(Host) bool) {
		for asked < 1000 {
			if asked++; !yield(Host{Standing: Standing{Capacity: domain.Resources{Millicores: 64000, Memory: 8 * gib}}}) {
				return
			}
		}
	}
	require.Empty(t, Misfits(w.pool, hosts, w.wanted()))
	require.Equal(t, 1, asked)
}
