package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func (w *world) explain() api.Why { return w.rehearse(func() {}).Why(appID, "s") }

func TestWhySaysWhereAndWhy(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("s", count(2))
	assert.Equal(t, "its host is the only one that fits", w.explain().Instances[0].Reason)

	w.join("b", 4, 8*gib)
	w.join("tiny", 4, gib/2)
	why := w.explain()
	assert.Equal(t, []string{"each instance requests 1G of memory and 0 cores", "it has its pool's strategy, balance"}, why.Rules)
	assert.Contains(t, why.Instances[1].Reason, "b does now, and instances move only with `serviced pool rebalance`")
	assert.Equal(t, []api.WhyHost{
		{HostName: "b", Fits: true, Reason: "12% of its memory and 0% of its cores requested with it; 0 instances, 0 of this service"},
		{HostName: "a", Fits: true, Reason: "38% of its memory and 0% of its cores requested with it; 2 instances, 2 of this service"},
		{HostName: "tiny", Reason: "short of memory: 512M is free"},
	}, why.Hosts)
	assert.Empty(t, why.Remedies)

	w.rebalance()
	w.pass(0)
	assert.Equal(t, api.WhyInstance{Index: 1, HostName: "b", Reason: "none of the 2 hosts that fit ranks higher under balance"}, w.explain().Instances[1])

	w.apply("s", updated(missing))
	assert.Contains(t, w.explain().Instances[0].Reason, "its replacement has a place on a, and waits: host a cannot fetch its image")
}

// carryOut does for service s just what a remedy says.
func (w *world) carryOut(remedy string) {
	size := func(text string) domain.Bytes {
		bytes, err := domain.ParseSize(text)
		require.NoError(w.t, err)
		return bytes
	}
	number := func(text string) float64 {
		n, err := strconv.ParseFloat(text, 64)
		require.NoError(w.t, err)
		return n
	}
	for pattern, do := range map[string]func(m []string){
		`take the stored edit`:                 func([]string) {},
		`uncordon (\w+)`:                       func(m []string) { w.host(m[1]).uncordon() },
		`see to host (\w+)`:                    func(m []string) { w.host(m[1]).noEngine = false; w.host(m[1]).comeBack() },
		`--ramCommitment (\w+)`:                func(m []string) { w.edit("s", memory(size(m[1]))) },
		`--cpuCommitment ([\d.]+)`:             func(m []string) { w.edit("s", func(s *Service) { s.Request.Millicores = int64(1000 * number(m[1])) }) },
		`--memory-ratio ([\d.]+)`:              func(m []string) { w.setPool(func(pool *domain.Pool) { pool.MemoryRatio = number(m[1]) }) },
		`--cpu-ratio ([\d.]+)`:                 func(m []string) { w.setPool(func(pool *domain.Pool) { pool.CPURatio = number(m[1]) }) },
		`free (\S+) of requested`:              func(m []string) { w.edit("other", memory(w.services["other"].Request.Memory-size(m[1])), restarted) },
		`HostPolicy from \w+ to (\w+)`:         func(m []string) { w.edit("s", policy(m[1])) },
		`Update.Order to (\S+)`:                func(m []string) { w.edit("s", order(domain.UpdateOrder(m[1]))) },
		`label host (\w+) to meet (\w+)=(\w+)`: func(m []string) { w.host(m[1]).label(m[2], m[3]) },
		`add a host .* least (\S+) of memory(?: and (\d+) cores)?(?:, labelled to meet (\w+)=(\w+))?`: func(m []string) {
			w.join("new", int64(number("0"+m[2])), size(m[1]))
			w.host("new").label(m[3], m[4])
		},
	} {
		if m := regexp.MustCompile(pattern).FindStringSubmatch(remedy); m != nil {
			if do(m); strings.Contains(remedy, "service restart s") {
				w.edit("s", restarted)
			}
			w.pass(0)
			return
		}
	}
	require.Fail(w.t, "unknown remedy", remedy)
}

func TestEachRemedyLetsTheInstanceFit(t *testing.T) {
	const odd = 5*gib + 12345
	for name, c := range map[string]struct {
		given func(w *world, a *machine)
		want  []string // how the remedies begin
	}{
		"memory": {func(w *world, _ *machine) { w.edit("s", memory(odd)) }, []string{"request less", "free 1025M", "overcommit memory", "add a host"}},
		"huge":   {func(w *world, _ *machine) { w.edit("s", memory(9*gib)) }, []string{"request less", "overcommit memory", "add a host"}},
		"overcommitted": {func(w *world, _ *machine) {
			w.setPool(func(pool *domain.Pool) { pool.MemoryRatio = 0.3 })
			w.edit("s")
		}, []string{"free", "overcommit memory", "add a host"}},
		"cores": {func(w *world, _ *machine) {
			w.setPool(func(pool *domain.Pool) { pool.CPURatio = 0.7 })
			w.edit("s", cores(3))
		}, []string{"request fewer", "overcommit cores", "add a host"}},
		"cordon":     {func(w *world, a *machine) { a.stored.Cordoned = true; w.pass(0); w.edit("s") }, []string{"let host a", "add a host"}},
		"engine":     {func(w *world, a *machine) { a.noEngine = true; w.edit("s") }, []string{"see to host a", "add a host"}},
		"constraint": {func(w *world, _ *machine) { w.edit("s", only("disk=ssd")) }, []string{"label host a", "add a host"}},
		"separate":   {func(w *world, _ *machine) { w.edit("s", count(2), policy(domain.StrategyRequireSeparate)) }, []string{"let instances", "add a host"}},
		"strategy":   {func(w *world, _ *machine) { w.edit("s", policy("newfangled")) }, []string{"change HostPolicy"}},
		"drain": {func(w *world, a *machine) {
			w.apply("s", memory(4*gib))
			w.apply("other", stopped)
			a.drain()
		}, []string{"let host a", "add a host"}},
		"move": {func(w *world, _ *machine) {
			w.apply("s", memory(3*gib))
			w.join("b", 4, 2*gib)
			w.host("b").label("disk", "ssd")
			w.edit("s", memory(gib), only("disk=ssd"))
		}, []string{"let it take", "request less", "overcommit memory", "label host a", "add a host"}},
		"update": {func(w *world, _ *machine) {
			w.apply("s", memory(3*gib))
			w.edit("s", memory(odd), updated("v2"))
		}, []string{"request less", "free 1025M", "overcommit memory", "add a host"}},
		"start-first": {func(w *world, _ *machine) {
			w.apply("s", memory(3*gib), order(domain.StartFirst))
			w.edit("s", updated("v2"))
		}, []string{"stop each", "request less", "free 2G", "overcommit memory", "add a host"}},
		"every host": {func(w *world, _ *machine) {
			w.join("b", 4, 8*gib)
			w.edit("s", everyHost(true), memory(odd))
		}, []string{"request less", "free 1025M", "overcommit memory"}},
	} {
		for i, start := range c.want {
			t.Run(fmt.Sprint(name, "/", start), func(t *testing.T) {
				w := newWorld(t, "a")
				w.apply("other", memory(4*gib))
				c.given(w, w.host("a"))
				w.pass(0)
				waits := func() bool {
					return slices.ContainsFunc(w.backlog.Waits, func(wait domain.Wait) bool {
						return slices.Contains(wait.Subjects, "s") || slices.Contains(wait.Subjects, "s/0")
					})
				}
				require.True(t, waits())
				remedies := w.explain().Remedies
				require.Len(t, remedies, len(c.want))
				require.True(t, strings.HasPrefix(remedies[i], start), remedies[i])
				w.carryOut(remedies[i])
				assert.False(t, waits(), "%s: %v", remedies[i], w.backlog)
			})
		}
	}
}
