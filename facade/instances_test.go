package facade_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// meantToRun names the services that should run, in tree order.
func (m *master) meantToRun() (names []string) {
	for _, service := range m.list() {
		if service.DesiredState == domain.DesiredRun {
			names = append(names, service.Name)
		}
	}
	return names
}

func TestRecursion(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, false)
	all, alone := m.targets("shop"), m.targets("tools")
	alone.Alone = true
	automatic := []string{"shop", "db", "cron", "web"}
	assert.Empty(t, m.meantToRun())

	assert.Len(t, m.ok(m.Instances.Start(m.ctx, all)).IDs, 4)
	assert.Equal(t, automatic, m.meantToRun(), "a manual service is passed over, but not its children")
	assert.Empty(t, m.ok(m.Instances.Start(m.ctx, all)).IDs)
	assert.Len(t, m.ok(m.Instances.Restart(m.ctx, all)).IDs, 4)
	assert.Equal(t, automatic, m.meantToRun())

	assert.Equal(t, []string{m.id("tools")}, m.ok(m.Instances.Start(m.ctx, m.targets("shop", "tools", "tools"))).IDs)
	assert.Len(t, m.ok(m.Instances.Restart(m.ctx, m.targets("shop", "web"))).IDs, 5, "one that runs is included, and each only once")
	m.ok(m.Instances.Stop(m.ctx, alone))
	assert.Equal(t, automatic, m.meantToRun())
	m.ok(m.Instances.Restart(m.ctx, alone))
	assert.Len(t, m.ok(m.Instances.Stop(m.ctx, all)).IDs, 5)
	assert.Empty(t, m.ok(m.Instances.Stop(m.ctx, all)).IDs)

	all.Targets = append(all.Targets, api.Target{ID: "none"})
	m.refused(domain.NotFound, "none")(m.Instances.Start(m.ctx, all))
	m.refused(domain.Invalid, "no service")(m.Instances.Start(m.ctx, api.Control{}))
	assert.Empty(t, m.meantToRun())

	m.deploy("started", shop, true)
	assert.Equal(t, automatic, m.meantToRun())
}

func TestKindsOfRestart(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, true)
	web := m.id("web")
	one := func(index int) api.Control { return api.Control{Targets: []api.Target{{ID: web, Index: &index}}} }
	m.refused(domain.NotFound, "it has 0 to 1")(m.Instances.Restart(m.ctx, one(2)))
	m.refused(domain.NotFound, "no instance -1")(m.Instances.Restart(m.ctx, one(-1)))
	m.refused(domain.Invalid, "only a restart")(m.Instances.Stop(m.ctx, one(0)))

	restart := func(request api.Control) (fates []string) {
		m.sync()
		generation := m.store.AppOf(web).Controls[web].Generation
		m.ok(m.Instances.Restart(m.ctx, request))
		m.sync()
		for index := range 2 {
			switch control, a := m.store.AppOf(web).Controls[web], (&domain.Assignment{Index: index, Generation: generation}); {
			case control.Replaces(a):
				fates = append(fates, "replaced")
			case control.Restarts(a):
				fates = append(fates, "restarted")
			default:
				fates = append(fates, "kept")
			}
		}
		return fates
	}
	request := m.targets("web")
	assert.Equal(t, []string{"kept", "replaced"}, restart(one(1)))
	assert.Equal(t, []string{"restarted", "restarted"}, restart(request))
	request.Rebalance = true
	assert.Equal(t, []string{"replaced", "replaced"}, restart(request))
	assert.Contains(t, m.meantToRun(), "web")
}

func TestStatesAndProblems(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, false)
	check := func(service string, instance domain.InstanceState, message string) {
		t.Helper()
		status := m.status("db")
		assert.Equal(t, service, status.CurrentState)
		require.Len(t, status.Status, 1)
		assert.Equal(t, instance, status.Status[0].State)
		assert.Contains(t, status.Status[0].Message, message)
	}
	m.ok(m.Instances.Start(m.ctx, m.targets("db")))
	check(api.ServicePendingStart, domain.InstanceWaiting, "no leader")
	assert.Contains(t, m.problems(), "pool default: has no leader")

	backlog := domain.Backlog{Waits: []domain.Wait{{Reason: "2 hosts lack memory", Subjects: []string{m.id("db")}}}}
	require.NoError(t, m.leader().SetBacklog(m.ctx, backlog))
	check(api.ServicePendingStart, domain.InstanceWaiting, "2 hosts lack memory")
	assert.Equal(t, "service prod/shop/db: instance 0 is waiting: 2 hosts lack memory\n", m.problems())
	require.NoError(t, m.leader().SetBacklog(m.ctx, domain.Backlog{}))

	h := m.addHost("h1")
	a := h.place("db", 0)
	check(api.ServiceStarting, domain.InstanceAssigned, "")
	h.say(a, domain.InstanceReport{State: domain.InstanceRestarting, LastExit: &domain.Exit{Code: 3}})
	check(api.ServiceRestarting, domain.InstanceRestarting, "")
	assert.Contains(t, m.problems(), "it exited with code 3")
	h.say(a, domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy, ResumeFailed: true, Message: "its hook failed"})
	assert.Contains(t, m.problems(), "instance 0 is not resumed after a snapshot: its hook failed")
	h.say(a, domain.InstanceReport{State: domain.InstanceStarted})
	check(api.ServiceStarted, domain.InstanceStarted, "")
	status, err := m.Cluster.Status(m.ctx)
	require.NoError(t, err)
	assert.Empty(t, status.Problems)
	assert.Equal(t, map[domain.InstanceState]int{domain.InstanceStarted: 1}, status.Instances)
	assert.Equal(t, []string{domain.DefaultPool}, status.Masters[0].Leads)

	h.session.Close()
	check(api.ServiceUnknown, domain.InstanceUnknown, "serviced host declare-gone "+h.id)
	assert.Contains(t, m.problems(), "host h1: is silent")
	h.connect()

	m.ok(m.Instances.Stop(m.ctx, m.targets("db")))
	h.work.Assignments[0].Order = domain.OrderStop
	h.write()
	check(api.ServiceStopping, domain.InstanceStopping, "")
	h.work.Assignments = nil
	h.write()
	assert.Equal(t, api.ServiceStopped, m.status("db").CurrentState)

	lineage, err := m.Services.Status(m.ctx, m.id("tools"))
	require.NoError(t, err)
	require.Len(t, lineage, 3)
	assert.Equal(t, []string{"shop", "tools", "cron"}, []string{lineage[0].Name, lineage[1].Name, lineage[2].Name})
}

func TestLogsComeFromTheCopyThatRuns(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, true)
	m.refused(domain.Conflict, "as it waits")(m.Instances.Logs(m.ctx, m.id("web"), 1, domain.LogOptions{}))
	m.refused(domain.NotFound, "no instance 2")(m.Instances.Logs(m.ctx, m.id("web"), 2, domain.LogOptions{}))
	m.refused(domain.NotFound, "runs no instances")(m.Instances.Logs(m.ctx, m.id("tools"), 0, domain.LogOptions{}))
	old := m.addHost("h1")
	old.place("web", 1)
	old.work.Assignments[0].Order = domain.OrderRevoked
	old.write()
	a := m.addHost("h2").place("web", 1)
	stream, err := m.Instances.Logs(m.ctx, m.id("web"), 1, domain.LogOptions{})
	require.NoError(t, err)
	text, err := io.ReadAll(stream)
	require.NoError(t, err)
	assert.Equal(t, "h2:4979 "+a.Key(), string(text))
}

func TestSyncWaitsForTheLeader(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, false)
	m.ok(m.Services.Tune(m.ctx, m.id("db"), api.Tuning{RAMCommitment: new(domain.Size("1T"))}))
	m.addHost("h1")
	m.schedule()
	request := m.targets("web", "db")
	request.Sync = true
	result := m.ok(m.Instances.Start(m.ctx, request))
	assert.Contains(t, strings.Join(result.Warnings, "\n"), "prod/shop/db: ")
	for _, instance := range m.status("web").Status {
		assert.Equal(t, "h1", instance.HostName)
	}
}
