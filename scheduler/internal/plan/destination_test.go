package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// restore chooses hosts for the volumes of a stopped application, one after another, and lists them.
func (w *world) restore(names ...string) (hosts []string) {
	w.t.Helper()
	for _, name := range names {
		hostID, err := w.rehearse(func() {}).HostFor(w.wanted(), Companions(w.wanted(), []string{name}), func(string) string { return "" })
		require.NoError(w.t, err)
		w.moveVolume(name, hostID)
		hosts = append(hosts, hostID)
	}
	return hosts
}

func TestRestoredVolumesLeaveRoomForEachOthersUsers(t *testing.T) {
	for name, rule := range map[string]option{
		"Apart": apartIn("db"), "cards": cardPart(1), "memory": memory(5 * gib), "separate": policy(domain.StrategyRequireSeparate),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a", "b")
			w.host("a").plugIn(cardT4(0))
			w.host("b").plugIn(cardT4(0))
			w.edit("db", count(3), volumes("db-#"), policy(domain.StrategyPack), rule)
			w.edit("db", stopped)
			assert.Equal(t, []string{"a", "b", "a"}, w.restore("db-0", "db-1", "db-2"), "data comes back even if its user must wait")
		})
	}
}

func TestAGangsVolumesAreRestoredInOneRack(t *testing.T) {
	w := inRacks(t, "a1", "b1", "c1")
	w.join("d1", 4, 8*gib)
	w.host("d1").label("rack", "a")
	w.edit("db", count(2), volumes("db-#"), asGang(domain.Gang{Topology: "rack"}))
	w.edit("db", stopped)
	assert.Equal(t, []string{"a1", "d1"}, w.restore("db-0", "db-1"))
}

func TestAColocateGroupsVolumesGoTogetherToAHostForAllOfIt(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.host("a").plugIn(cardT4(0))
	w.host("c").plugIn(cardT4(0))
	w.edit("db", volumes("db-#"), colocatedIn("pod"))
	w.edit("log", volumes("log-#"), colocatedIn("pod"))
	w.apply("train", cardPart(1), colocatedIn("pod"))
	w.expect("a: db/0 log/0 train/0")
	require.Equal(t, []string{"db-0", "log-0"}, Companions(w.wanted(), []string{"log-0"}))

	w.host("a").drain()
	require.Equal(t, []string{"c"}, w.restore("db-0"))
	w.moveVolume("log-0", "c")
	w.pass(0)
	w.expect("c: db/0 log/0 train/0")
}
