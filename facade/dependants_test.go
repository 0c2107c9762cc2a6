package facade_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/monitor"
)

// callFor does what a leader does to scale a group.
func (m *master) callFor(group string, slots ...int) {
	id := m.id(group)
	require.NoError(m.t, m.store.Update(m.ctx, func(tx *dao.Tx) error {
		app := m.store.AppOf(id)
		controls := app.Copy().Controls
		control := controls[id]
		control.Slots = slots
		controls[id] = control
		tx.SetControls(app, controls)
		return nil
	}))
}

func (m *master) endJob(id string, state domain.JobState) {
	m.sync()
	job := m.store.Job(id).Copy()
	job.State, job.Message = state, "task 0 exited with code 3"
	require.NoError(m.t, m.leader().SetJobs(m.ctx, job))
}

func TestAWorkerGroupHasTheInstancesThatItsLeaderCallsFor(t *testing.T) {
	m := newMaster(t)
	m.deploy("prod", mill, true)
	m.leader()
	crew := m.status("crew")
	assert.Equal(t, api.ServiceIdle, crew.CurrentState)
	assert.Equal(t, 3, crew.Workers.Max)
	assert.Zero(t, crew.Instances)
	assert.NotContains(t, m.problems(), "crew")
	m.refused(domain.Invalid, "its jobs decide")(m.Services.Tune(m.ctx, crew.ID, api.Tuning{Instances: new(2)}))
	m.refused(domain.NotFound, "is idle")(m.Instances.Logs(m.ctx, crew.ID, 0, domain.LogOptions{}))
	m.refused(domain.Conflict, "stop it first")(m.Services.Remove(m.ctx, crew.ID))

	m.callFor("crew", 2)
	crew = m.status("crew")
	require.Len(t, crew.Status, 1)
	assert.Equal(t, 2, crew.Status[0].Index)
	m.refused(domain.NotFound, "no instance 0")(m.Instances.Restart(m.ctx, api.Control{Targets: []api.Target{{ID: crew.ID, Index: new(0)}}}))

	m.ok(m.edit("crew", func(s *domain.Service) { s.Workers, s.Instances = domain.WorkerGroup{}, 1 }))
	assert.Equal(t, 0, m.status("crew").Status[0].Index)
	m.ok(m.edit("crew", func(s *domain.Service) { s.Workers, s.Instances = crew.Workers, 0 }))
	assert.Equal(t, api.ServiceIdle, m.status("crew").CurrentState)

	m.callFor("crew", 1)
	m.ok(m.Instances.Stop(m.ctx, m.targets("crew")))
	assert.Equal(t, api.ServiceStopped, m.status("crew").CurrentState)
	m.ok(m.Instances.Start(m.ctx, m.targets("crew")))
	assert.Equal(t, api.ServiceIdle, m.status("crew").CurrentState)
}

func TestWhatAJobOrAScheduleNeedsIsNotRemoved(t *testing.T) {
	m := newMaster(t)
	m.deploy("prod", mill, true)
	m.ok(m.Secrets.Set(m.ctx, "key", api.SecretValue{Value: []byte("v")}))
	work := m.submitJob("{Name: grind, Group: crew, Amount: 5}").Job.ID
	m.submitJob("{Name: probe, Schedule: '@daily', LoadTest: {Service: web, Endpoint: http, Rate: 1, Duration: 5}}")
	m.submitJob("{Name: sweep, App: mill, ImageID: i, Secrets: [key], Schedule: '@daily'}")
	m.ok(m.Instances.Stop(m.ctx, m.targets("mill")))

	group := "prod/mill/crew must stay a worker group in pool default for job prod/mill/grind"
	m.refused(domain.Conflict, group)(m.Services.Remove(m.ctx, m.id("crew")))
	m.refused(domain.Conflict, group)(m.edit("crew", func(s *domain.Service) { s.Workers = domain.WorkerGroup{} }))
	m.refused(domain.Conflict, group)(m.Apps.Apply(m.ctx, api.Apply{DeploymentID: "prod", Template: document(strings.Replace(mill, "Name: crew", "Name: gang", 1))}))
	m.refused(domain.Conflict, "prod/mill/web is the target of schedule prod/mill/probe")(m.Services.Remove(m.ctx, m.id("web")))
	m.ok(m.Schedules.Remove(m.ctx, "probe"))
	m.endJob(work, domain.JobStopped)

	secrets, err := m.Secrets.List(m.ctx)
	require.NoError(t, err)
	assert.Equal(t, []string{"prod/mill/sweep"}, secrets[0].UsedBy)
	m.refused(domain.Conflict, "secret key is used by schedule prod/mill/sweep")(m.Secrets.Remove(m.ctx, "key"))
	m.refused(domain.Conflict, "prod/mill is the application of schedule prod/mill/sweep")(m.Services.Remove(m.ctx, m.id("mill")))

	last := m.ok(m.Schedules.Trigger(m.ctx, "sweep")).IDs[0]
	m.endJob(last, domain.JobFailed)
	assert.Contains(t, m.problems(), "schedule prod/mill/sweep: its last job failed: task 0 exited with code 3; see `serviced job status "+last)
	assert.Equal(t, monitor.JobCounts{domain.JobFailed: 1, domain.JobStopped: 1}, m.Figures(m.ctx).Cluster.Jobs["default"])

	m.ok(m.Schedules.Remove(m.ctx, "sweep"))
	m.ok(m.Secrets.Remove(m.ctx, "key"))
	m.ok(m.Services.Remove(m.ctx, m.id("mill")))
}

func TestAPoolGoesWithWhatItsJobsLeft(t *testing.T) {
	m := newMaster(t)
	require.NoError(t, m.store.Update(m.ctx, func(tx *dao.Tx) error {
		tx.AddPool(domain.NewPool("edge", time.Now()))
		return nil
	}))
	submitted, err := m.Jobs.Run(m.ctx, api.JobRun{File: document("{Name: j, ImageID: i}"), PoolID: "edge"})
	require.NoError(t, err)
	m.refused(domain.Conflict, "pool edge still has job jobs/edge/j")(m.Pools.Remove(m.ctx, "edge"))
	m.endJob(submitted.Job.ID, domain.JobSucceeded)
	m.ok(m.Pools.Remove(m.ctx, "edge"))
	m.sync()
	assert.Empty(t, m.store.Apps())
	assert.Empty(t, m.store.Jobs())
}

func TestTasksAreSeenOnTheirHostsAndUseTheirVolumes(t *testing.T) {
	m := newMaster(t)
	m.deploy("prod", mill, false)
	h := m.addHost("a")
	m.schedule()
	id := m.submitJob("{Name: j, App: mill, ImageID: i, Count: 1000, Parallelism: 2, Volumes: [{ResourcePath: 'part{{.InstanceID}}', ContainerPath: /p}]}").Job.ID
	var volumes []api.Volume
	eventually(t, func() bool {
		volumes, _ = m.Volumes.List(m.ctx)
		return len(volumes) == 2
	})
	assert.Equal(t, []api.Match{{ID: id, Name: "j", Path: "prod/mill/j"}}, volumes[1].Users)

	listed, err := m.Views.HostInstances(m.ctx, h.id)
	require.NoError(t, err)
	require.Len(t, listed, 2)
	assert.Equal(t, "prod/mill/j", listed[0].Path)
	assert.Len(t, m.list(), 3, "a job is not among the services")
	assert.Len(t, m.status(id).Status, 2)
	why, err := m.Services.Why(m.ctx, id)
	require.NoError(t, err)
	assert.Len(t, why.Instances, 2)
	m.refused(domain.NotFound, "is no service, but a job")(m.Instances.Stop(m.ctx, m.targets(id)))
}
