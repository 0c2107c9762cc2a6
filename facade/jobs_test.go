package facade_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/rpc"
)

const mill = `
Name: mill
Services:
  - Name: mill
    Context: {grain: rye}
    Services:
      - {Name: crew, ImageID: worker, Workers: {Capacity: 10, Max: 3}}
      - Name: web
        ImageID: nginx
        Instances: 2
        Endpoints:
          - {Name: http, Purpose: export, Application: web.1, PortNumber: 80}
          - {Name: admin, Purpose: export, Application: admin, PortNumber: 81}
`

func (m *master) runJob(text string) (api.Submitted, error) {
	return m.Jobs.Run(m.ctx, api.JobRun{File: document(text)})
}

func (m *master) submitJob(text string) api.Submitted {
	m.t.Helper()
	submitted, err := m.runJob(text)
	require.NoError(m.t, err)
	return submitted
}

func (m *master) awaitJob(name string, wanted func(api.JobDetail) bool) (job api.JobDetail) {
	m.t.Helper()
	require.EventuallyWithT(m.t, func(t *assert.CollectT) {
		var err error
		job, err = m.Jobs.Get(m.ctx, name)
		require.NoError(t, err)
		require.True(t, wanted(job), "%+v", job)
	}, 20*time.Second, 5*time.Millisecond)
	return job
}

func TestABadJobIsRefusedAndChangesNothing(t *testing.T) {
	m := newMaster(t)
	m.deploy("prod", mill, true)
	const perTask = "[{ResourcePath: '{{.InstanceID}}', ContainerPath: /v}]"
	for text, cause := range map[string]string{
		"{Name: j, Group: crew, Amount: 31}":                                                 "31 is more than prod/mill/crew can ever offer, which is 30",
		"{Name: j, Group: crew, Amount: 31, Schedule: '@daily'}":                             "31 is more than",
		"{Name: j, Group: cre, Amount: 1}":                                                   `Group: "cre" not found`,
		"{Name: j, Group: web, Amount: 1}":                                                   "prod/mill/web is no worker group",
		"{Name: j, ImageID: i, Schedule: '61 * * * *'}":                                      "app.yaml:1: Schedule",
		"{Name: j, ImageID: i, Schedule: '@daily', TimeZone: Mars/Olympus}":                  "TimeZone",
		"{Name: j, ImageID: i, App: shop}":                                                   `App: "shop" not found`,
		"{Name: web, ImageID: i, App: mill}":                                                 `has a service named "web"`,
		"{Name: j, ImageID: i, Secrets: [key]}":                                              `secret "key" not found`,
		"{Name: j, ImageID: i, DependsOn: [db]}":                                             "DependsOn",
		"{Name: j, ImageID: i, Count: 2001, Volumes: " + perTask + "}":                       "past the limit of 2000",
		"{Name: j, ImageID: i, HostPolicy: wild}":                                            "wild",
		"{Name: j, LoadTest: {Service: web, Rate: 1, Duration: 5}}":                          "has several, so name one: http, admin",
		"{Name: j, LoadTest: {Service: crew, Rate: 1, Duration: 5}}":                         "exports no TCP endpoint",
		"{Name: j, LoadTest: {Service: web, Endpoint: http, Rate: 1, Duration: 5, Kill: 3}}": "has 2 instance(s), so 3 cannot be killed",
	} {
		_, err := m.runJob(text)
		assert.ErrorContains(t, err, cause, text)
		assert.NotEqual(t, domain.Internal, domain.KindOf(err), text)
	}
	m.sync()
	assert.Empty(t, m.store.Jobs())
	assert.Empty(t, m.store.Schedules())
	assert.Len(t, m.store.Apps(), 1)
}

func TestAJobRunsInItsApplicationOrItsPools(t *testing.T) {
	m := newMaster(t)
	m.deploy("prod", mill, false)
	h := m.addHost("a")
	m.schedule()
	for range 2 {
		assert.Equal(t, "jobs/default/alone", m.submitJob("{Name: alone, ImageID: i}").Job.Path)
	}
	job := m.submitJob(`{Name: grind, App: mill, ImageID: i, Count: 7, Parallelism: 1, Command: 'grind {{getContext . "grain"}} {{.InstanceID}}/{{.Instances}}'}`).Job
	m.awaitJob("GRIND", func(j api.JobDetail) bool { return len(j.Instances) == 1 && j.Instances[0].HostName == "a" })
	work, _, err := m.store.Host(h.id).Work.Read()
	require.NoError(t, err)
	task := work.Assignments[slices.IndexFunc(work.Assignments, func(a domain.Assignment) bool { return a.Service == job.ID })]
	spec, err := m.Members.Spec(m.ctx, h.id, task.SpecRequest())
	require.NoError(t, err)
	assert.Equal(t, "grind rye 0/7", spec.Command)
	assert.True(t, spec.Once)
	assert.Len(t, m.store.App(job.AppID).History, 1, "the application is not revised")

	m.refused(domain.Conflict, `2 jobs named "alone" have not ended`)(m.Jobs.Stop(m.ctx, "alone"))
	assert.Equal(t, []string{job.ID}, m.ok(m.Jobs.Stop(m.ctx, job.ID[:6])).IDs)
	again := m.ok(m.Jobs.Stop(m.ctx, "mill/grind"))
	assert.Empty(t, again.IDs)
	assert.Regexp(t, `needs no stop, as its state is stop(ping|ped)`, again.Warnings)
}

func TestJobsAreKeptToTheCallersPools(t *testing.T) {
	m := newMaster(t)
	m.deploy("prod", mill, true)
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "lab"}))
	job := m.submitJob("{Name: j, Group: crew, Amount: 1}").Job
	m.submitJob("{Name: nightly, ImageID: i, Schedule: '@daily'}")

	m.ctx = facade.As(m.ctx, domain.Caller{User: "guest", Rights: domain.Rights{Role: domain.RoleOperator, Pools: []string{"lab"}}})
	hidden := m.refused(domain.NotFound, "not found")
	hidden(m.Jobs.Get(m.ctx, job.ID))
	hidden(m.Jobs.Stop(m.ctx, "j"))
	hidden(m.Schedules.Trigger(m.ctx, "nightly"))
	hidden(m.runJob("{Name: j, ImageID: i}"))
	hidden(m.runJob("{Name: j, Group: crew, Amount: 1}"))
	hidden(m.Jobs.Run(m.ctx, api.JobRun{File: document("{Name: j, ImageID: i, App: mill}"), PoolID: "lab"}))
	groups, err := m.Jobs.Groups(m.ctx)
	require.NoError(t, err)
	assert.Empty(t, groups)

	own, err := m.Jobs.Run(m.ctx, api.JobRun{File: document("{Name: j, ImageID: i}"), PoolID: "lab"})
	require.NoError(t, err)
	list, err := m.Jobs.List(m.ctx, api.JobFilter{})
	require.NoError(t, err)
	require.Len(t, list, 1)
	assert.Equal(t, own.Job.ID, list[0].ID)
}

func TestAScheduleIsReplacedByNameAndKeepsItsRuleWhenTriggered(t *testing.T) {
	m := newMaster(t)
	first := m.submitJob("{Name: nightly, ImageID: i, Schedule: '30 2 * * *', TimeZone: Asia/Kolkata}").Schedule
	assert.Equal(t, "21:00", first.NextTick.Format("15:04"))
	m.ok(m.Schedules.Pause(m.ctx, "nightly"))
	second := m.submitJob("{Name: nightly, ImageID: i, Count: 2, Schedule: '@daily'}").Schedule
	assert.Equal(t, first.ID, second.ID)
	assert.True(t, second.Paused)
	_, err := m.Jobs.Get(m.ctx, "nightly")
	assert.ErrorContains(t, err, "schedule jobs/default/nightly has made no job yet")
	_, err = m.Jobs.List(m.ctx, api.JobFilter{ScheduleID: "weekly"})
	assert.ErrorContains(t, err, `schedule "weekly" not found`)

	id := m.ok(m.Schedules.Trigger(m.ctx, "nightly")).IDs[0]
	m.refused(domain.Conflict, "job "+id+" of jobs/default/nightly has not ended")(m.Schedules.Trigger(m.ctx, "nightly"))
	list, err := m.Schedules.List(m.ctx)
	require.NoError(t, err)
	require.Len(t, list, 1)
	assert.Equal(t, 2, list[0].LastJob.Count)
	assert.Len(t, m.ok(m.Schedules.Remove(m.ctx, first.ID)).Warnings, 1)
}

func TestAWorkerGetsItsShareFromAnyMasterAndNoOtherHostDoes(t *testing.T) {
	m := newMaster(t)
	m.deploy("prod", mill, true)
	h := m.addHost("a")
	m.schedule()
	job := m.submitJob("{Name: j, Group: crew, Amount: 4, Params: {password: hunter2}}").Job
	var key string
	m.awaitJob("j", func(api.JobDetail) bool {
		if status := m.status("crew").Status; len(status) == 1 && status[0].Serial > 0 {
			key = (&domain.Assignment{Service: job.Group, Serial: status[0].Serial}).Key()
		}
		return key != ""
	})
	worker := domain.Worker{Key: key, Run: 1}
	ask := func(ctx context.Context, hostID, seen string) *rpc.ShareList {
		list, err := m.Members.Shares(ctx, hostID, rpc.SharesRequest{Worker: worker, Seen: seen})
		require.NoError(t, err)
		return list
	}
	none := ask(m.ctx, h.id, "")
	h.report.Instances[key] = domain.InstanceReport{State: domain.InstanceStarted, Registered: 1}
	require.NoError(t, h.session.Report(m.ctx, &h.report))
	list := ask(m.ctx, h.id, none.Tag)
	require.Len(t, list.Shares, 1)
	assert.JSONEq(t, `{"password": "hunter2"}`, string(list.Shares[0].Params))
	assert.Empty(t, ask(m.ctx, "stranger", "").Shares)

	report := rpc.ShareReport{Worker: worker, Share: list.Shares[0].ID, Metrics: []domain.Metrics{{Elapsed: 1, Requests: 3}}, Finished: true}
	assert.Equal(t, domain.NotFound, domain.KindOf(m.Members.ReportShare(m.ctx, "stranger", report)))
	require.NoError(t, m.Members.ReportShare(m.ctx, h.id, report))
	require.NoError(t, m.Members.ReportShare(m.ctx, h.id, report))
	done := m.awaitJob("j", func(j api.JobDetail) bool { return j.State == domain.JobSucceeded })
	assert.EqualValues(t, 3, done.Measured.Requests)
}

func TestAScheduleThatCannotMakeAJobIsAProblemUntilItDoes(t *testing.T) {
	m := newMaster(t)
	const file = "{Name: nightly, ImageID: i, Schedule: '@daily'}"
	id := m.submitJob(file).Schedule.ID
	for _, mend := range []func(){func() { m.submitJob(file) }, func() { m.ok(m.Schedules.Trigger(m.ctx, id)) }} {
		m.sync()
		m.change(func(tx *dao.Tx) {
			schedule := m.store.Schedule(id)
			schedule.Fault = "its secret is gone"
			tx.PutSchedule(schedule)
		})
		assert.Contains(t, m.problems(), "its secret is gone; once that is mended, run `serviced job schedule trigger "+id)
		mend()
		assert.NotContains(t, m.problems(), "its secret is gone")
	}
}

func TestAMoveIsRefusedOnlyIfItWouldCutATaskShort(t *testing.T) {
	b := newBank(t)
	b.schedule()
	const audit = "{Name: audit, App: bank, ImageID: i, Volumes: [{ResourcePath: common, ContainerPath: /b}]"
	b.submitJob(audit + ", RAMCommitment: 900G}")
	job := b.submitJob(audit + "}").Job
	b.awaitJob(job.ID, func(j api.JobDetail) bool { return len(j.Instances) == 1 && j.Instances[0].Serial > 0 })
	b.refused(domain.Conflict, "volume common would move while it is in use by job prod/bank/audit")(b.Volumes.Move(b.ctx, b.appID, api.VolumeMove{Name: "books"}))

	b.ok(b.Jobs.Stop(b.ctx, job.ID))
	key := (&domain.Assignment{Service: job.ID, Serial: b.awaitJob(job.ID, func(j api.JobDetail) bool { return len(j.Instances) == 1 }).Instances[0].Serial}).Key()
	b.host.report.Instances[key] = domain.InstanceReport{State: domain.InstanceStopped}
	require.NoError(t, b.host.session.Report(b.ctx, &b.host.report))
	b.awaitJob(job.ID, func(j api.JobDetail) bool { return j.State.Ended() })
	b.ok(b.Volumes.Move(b.ctx, b.appID, api.VolumeMove{Name: "books"}))
}
