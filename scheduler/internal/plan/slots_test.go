package plan

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

// sparseEnd is above every index that the random histories open.
const sparseEnd = 8

func slots(indexes ...int) option {
	return func(s *Service) {
		s.Elastic, s.Count, s.Control.Slots = true, len(indexes), slices.Sorted(slices.Values(indexes))
	}
}

func task(s *Service) { s.Job, s.Once, s.Together = true, true, "" }

func TestOnlyOpenSlotsRun(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("job", task, slots(7, 99_999))
	w.expect("a: job/7 job/99999")
	kept := w.filled()["job/99999"][0]
	require.True(t, kept.Once)

	w.apply("job", slots(8, 99_999), replacing(8))
	w.expect("a: job/8 job/99999")
	require.Equal(t, kept, w.filled()["job/99999"][0])
	require.Equal(t, w.services["job"].Control.Generation, w.filled()["job/8"][0].Generation)

	w.apply("job", slots())
	w.expect("")
}

func TestATaskStopsBeforeItsSuccessorStarts(t *testing.T) {
	for name, interrupt := range map[string]func(*machine){
		"drain":   (*machine).drain,
		"removal": func(m *machine) { m.stored.Removing = true },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a")
			w.apply("job", task, slots(3, 5), order(domain.StartFirst))
			w.join("b", 4, 8*gib)
			moves, _ := w.rebalance()
			require.Empty(t, moves)

			w.host("a").slow = true
			interrupt(w.host("a"))
			w.pass(time.Minute)
			w.expect("a: job/3(stop) job/5(stop); b: job/3(hold) job/5(hold)")
			w.host("a").slow = false
			w.pass(0)
			w.expect("b: job/3 job/5")
		})
	}
}

func TestAGangOfTasksShrinksAndStartsOver(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("job", task, slots(4, 5, 6), func(s *Service) { s.Gang = Gang{ID: "job", Path: "job"} })
	w.apply("job", slots(4, 6))
	before := w.filled()
	w.pass(time.Hour)
	require.Len(t, before, 2)
	require.Equal(t, before, w.filled(), "a member that has completed is not missed")

	w.host("a").slow = true
	w.apply("job", slots())
	w.apply("job", slots(4, 6), replacing(4), replacing(6))
	require.Empty(t, w.filled(), "none starts while any of the last try runs")
	w.host("a").slow = false
	w.pass(0)
	require.Len(t, w.filled(), 2)
	require.Empty(t, w.backlog.Gangs)
}

func TestNothingWaitsForAJobOrAnIdleGroup(t *testing.T) {
	w := newWorld(t, "a")
	w.edit("group", slots(), level(1))
	w.edit("huge", task, slots(0), level(1), memory(99*gib))
	w.edit("db", level(2), stopped)
	w.edit("job", task, slots(2), dependsOn("db"))
	w.apply("web", level(3), dependsOn("group"))
	w.expect("a: job/2(hold) web/0")
	require.Contains(t, w.why("job", 2), "it depends on db")

	w.apply("db", count(1))
	w.expect("a: db/0 job/2 web/0")
}

func TestAJobIsInNoGangButItsOwn(t *testing.T) {
	job := domain.Service{ID: "job", ParentServiceID: "root", Startup: "true", JobKind: domain.JobTasks, Instances: 100_000}
	root := domain.Service{ID: "root", Settings: domain.Settings{Gang: &domain.Gang{}}}
	want := Describe(appID, "r1", template.NewTree([]domain.Service{root, job}), &job, domain.Control{Run: true, Slots: []int{70_000}})
	require.Zero(t, want.Gang)
	require.Equal(t, []int{70_000}, slices.Collect(want.wanted()))
	require.Equal(t, []int{70_000}, slices.Collect(want.possible()))
}

func TestACompletedTaskCountsTowardsItsGangsMin(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("job", task, slots(4, 5, 6, 7), memory(4*gib), func(s *Service) {
		s.Gang, s.Instances, s.BatchSize = Gang{ID: "job", Path: "job", Gang: domain.Gang{Min: 2}}, 9, 4
	})
	w.expect("a: job/4 job/5")
	w.edit("rival", memory(4*gib), func(s *Service) { s.Priority = 1 })
	w.apply("job", slots(5, 6, 7))
	w.expect("a: job/5 rival/0")
	kept := w.filled()["job/5"][0]
	w.pass(time.Hour)
	w.expect("a: job/5 rival/0")
	require.Equal(t, kept, w.filled()["job/5"][0])
}

func TestAJobIsNotToldToTuneItsService(t *testing.T) {
	for name, c := range map[string]struct {
		kind option
		want string
	}{
		"tasks":     {task, "set RAMCommitment to 8192M in the job's file, and run it again after `serviced job stop s`"},
		"load test": {func(s *Service) { s.Job = true }, "overcommit memory"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a")
			w.apply("s", c.kind, slots(0), memory(9*gib))
			remedies := strings.Join(w.explain().Remedies, "\n")
			require.Contains(t, remedies, c.want)
			require.NotContains(t, remedies, "serviced service")
		})
	}
}
