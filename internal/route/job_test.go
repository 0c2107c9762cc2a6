package route_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
	"serviced/internal/route"
)

func TestAJobOutlastsItsApplicationsRevisions(t *testing.T) {
	a, near, far := route.NewAtlas(), sighted("near", "p"), sighted("far", "q")
	job := publishing("a.job", "q")
	job.JobKind = domain.JobTasks
	runOn(near, "a.web", 0)
	runOn(far, "a.job", 70)
	a.SetHost(near.Presence())
	a.SetHost(far.Presence())
	a.SetJob("a", template.NewTree([]domain.Service{*job}), job)
	setApp(a, "a", publishing("a.web", "p"))

	table := tableOf(t, a, "far")
	assert.Len(t, table.Services["a.web"].Backends, 1, "a host with nothing but a task has its application's routes")
	require.Len(t, table.Services["a.job"].Backends, 1)
	assert.Equal(t, route.Healthy, table.Services["a.job"].Backends[0].Standing)

	a.RemoveJob("a.job")
	assert.Equal(t, route.Leaving, tableOf(t, a, "far").Services["a.job"].Backends[0].Standing)
	a.SetHost(sighted("far", "q").Presence())
	assert.NotContains(t, tableOf(t, a, "near").Services, "a.job")
}

func TestTasksReachTheirFellowsAndNoOtherJobs(t *testing.T) {
	job := func(id string, ports ...uint16) *route.Service {
		s := called(exporting("rank", ports...), "rank", "db")
		s.ID, s.Job = id, true
		return altered(s, func(b *route.Backend) { b.Key = id + b.Key })
	}
	scene := sceneOf([]*route.Service{job("one", 90, 90), job("two", 90), called(exporting("db", 5432), "db")})
	wire := func(serviceID string) *route.Wiring {
		wiring, _ := route.Wire(scene, route.Client{Service: serviceID, Imports: []domain.Import{{Name: "all", Pattern: "rank", All: true, Port: 100}}}, nil)
		return wiring
	}
	for serviceID, peers := range map[string]int{"one": 2, "two": 1, "web": 0} {
		wiring := wire(serviceID)
		assert.Len(t, wiring.Listeners, peers, serviceID)
		assert.Len(t, wiring.Peers, peers+1, serviceID)
		assert.Equal(t, []route.Name{{Name: "db", Peers: []string{"far/db0"}}}, wiring.Names, "a job takes no name from a service")
	}
	assert.Equal(t, []string{"rank"}, wire("one").Own)
}
