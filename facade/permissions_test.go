package facade_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/terminal"
	"serviced/internal/vault"
)

// monitoring has one service with some keys, beside a harmless one.
func monitoring(keys string) string {
	return fmt.Sprintf("Name: mon\nServices: [{Name: mon, Services: [{Name: probe, Instances: 1, %s}, {Name: page, ImageID: nginx, Instances: 1}]}]", keys)
}

const (
	plainKeys      = "ImageID: probe"
	privilegedKeys = "ImageID: probe, Privileged: true"
)

func (m *master) operator() context.Context {
	return facade.As(m.ctx, domain.Caller{User: "oncall", Rights: domain.Rights{Role: domain.RoleOperator}})
}

func (m *master) permit(change api.PermissionChange) api.Result {
	return m.ok(m.Pools.Change(m.ctx, domain.DefaultPool, api.PoolChange{Permissions: change}))
}

func TestAnOperatorGetsNoPowerOverAHostUnlessThePoolAllowsIt(t *testing.T) {
	t.Parallel()
	privileged, processes := api.PermissionChange{Privileged: new(true)}, api.PermissionChange{Processes: new(true)}
	for _, power := range []struct {
		keys, cause, flag string
		needs, other      api.PermissionChange
	}{
		{privilegedKeys, "Privileged", "--privileged", privileged, processes},
		{"ImageID: probe, OomKillDisable: true", "OomKillDisable", "--privileged", privileged, processes},
		{"ImageID: probe, OomScoreAdj: -1", "a negative OomScoreAdj", "--privileged", privileged, processes},
		{"Command: id", "a Command with no ImageID", "--processes", processes, privileged},
	} {
		t.Run(power.cause, func(t *testing.T) {
			t.Parallel()
			m := newMaster(t)
			ctx, file := m.operator(), document(monitoring(power.keys))
			m.permit(power.other)
			m.ok(m.Templates.Deploy(ctx, api.Deployment{DeploymentID: "prod", Template: new(document(monitoring(plainKeys + ", OomScoreAdj: 1")))}))
			probe := m.id("probe")
			edit := document("{Name: probe, " + strings.Replace(power.keys, "Command", "Startup", 1) + "}")
			job := "{Name: chore, " + power.keys
			ways := []func() (any, error){
				func() (any, error) {
					return m.Templates.Deploy(ctx, api.Deployment{DeploymentID: "new", Template: &file})
				},
				func() (any, error) { return m.Apps.Apply(ctx, api.Apply{DeploymentID: "other", Template: file}) },
				func() (any, error) { return m.Apps.Apply(ctx, api.Apply{DeploymentID: "prod", Template: file}) },
				func() (any, error) { return m.Services.Edit(ctx, probe, edit) },
				func() (any, error) { return m.Services.RollOutEdit(ctx, probe, edit) },
				func() (any, error) { return m.Jobs.Run(ctx, api.JobRun{File: document(job + "}")}) },
				func() (any, error) {
					return m.Jobs.Run(ctx, api.JobRun{File: document(job + `, Schedule: "@daily"}`), App: "prod/mon"})
				},
			}
			for i, way := range ways {
				_, err := way()
				assert.Equal(t, domain.Forbidden, domain.KindOf(err), "way %d: %v", i, err)
				assert.Regexp(t, "(/mon/probe|job chore) has "+power.cause+", .*`serviced pool set-permission default "+power.flag+"`", err, "way %d", i)
			}
			assert.Len(t, m.list(), 3, "nothing was added")

			m.permit(power.needs)
			for i, way := range ways {
				_, err := way()
				assert.NoError(t, err, "way %d", i)
			}
		})
	}
}

func TestAnOperatorBringsNoPowerInSideways(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	ctx, refused := m.operator(), m.refused(domain.Forbidden, "which pool default does not allow operators")
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "lab", PoolChange: api.PoolChange{Permissions: api.PermissionChange{Privileged: new(true)}}}))
	app := m.ok(m.Templates.Deploy(ctx, api.Deployment{DeploymentID: "prod", PoolID: "lab", Template: new(document(monitoring(privilegedKeys)))})).IDs[0]
	moved := document("{Name: probe, PoolID: default, " + privilegedKeys + "}")
	refused(m.Services.Edit(ctx, m.id("probe"), moved))

	// Revision 2 is an admin's, and revision 3 takes the power away again.
	m.ok(m.Services.Edit(m.ctx, m.id("probe"), moved))
	m.ok(m.edit("probe", func(s *domain.Service) { s.Privileged = false }))
	refused(m.Apps.Revert(ctx, app, api.Revert{Revision: 2}))
	refused(m.Services.Add(ctx, api.NewService{ParentID: m.id("probe"), Name: "process", Command: "id"}))
	for _, key := range []string{"privileged: true", "oom_score_adj: -1000", "x-serviced: {Privileged: true}"} {
		compiled, err := m.Templates.Compile(ctx, api.Source{File: api.Document{Name: "compose.yaml", Content: []byte("services: {a: {image: a, " + key + "}}")}})
		require.NoError(t, err)
		refused(m.Apps.Apply(ctx, api.Apply{DeploymentID: "compose", Template: compiled.Template}))
	}
	m.ok(m.Services.Add(ctx, api.NewService{ParentID: m.id("probe"), Name: "container", ImageID: "busybox"}))
}

func TestARollbackBringsBackNoPower(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	b.ok(b.Stores.Add(b.ctx, "local", api.NewSnapshotStore{Location: t.TempDir()}))
	shelf := b.shelf("local", b.appID)
	repo, err := vault.Open(b.ctx, shelf.Backend, shelf.Access)
	require.NoError(t, err)
	services := b.store.App(b.appID).CopyServices()
	for i := range services {
		services[i].Privileged = true
	}
	sealed, err := b.store.SealServices(services)
	require.NoError(t, err)
	require.NoError(t, repo.PutManifest(b.ctx, &vault.Manifest{ID: b.snapshot, App: b.appID, Services: sealed}))

	b.refused(domain.Forbidden, "has Privileged")(b.Snapshots.Rollback(b.operator(), b.snapshot, api.Rollback{}))
	b.permit(api.PermissionChange{Privileged: new(true)})
	b.ok(b.Snapshots.Rollback(b.operator(), b.snapshot, api.Rollback{}))
}

// idleTerminal is either end of a command that goes on until it is closed.
type idleTerminal struct {
	closed chan struct{}
	close  func()
}

func newIdleTerminal() idleTerminal {
	closed := make(chan struct{})
	return idleTerminal{closed, sync.OnceFunc(func() { close(closed) })}
}

func (idleTerminal) Send(terminal.Frame) error { return nil }
func (c idleTerminal) Close()                  { c.close() }

func (c idleTerminal) Receive() (terminal.Frame, error) {
	<-c.closed
	return terminal.Frame{}, io.EOF
}

type idleAgents struct {
	echoAgents
	opened chan struct{}
}

func (a idleAgents) Exec(context.Context, string, string) (terminal.Conn, error) {
	close(a.opened)
	return newIdleTerminal(), nil
}

// open returns the refusal of a terminal, or else a channel that yields once that has ended.
func (m *master) open(ctx context.Context, mode api.ExecMode, service string) (<-chan error, error) {
	agents, client, ended, id := idleAgents{opened: make(chan struct{})}, newIdleTerminal(), make(chan error, 1), m.id(service)
	m.t.Cleanup(client.Close)
	go func() {
		_, err := facade.New(facade.Config{Store: m.store, Agents: agents}).Instances.Exec(ctx, id, api.Exec{Mode: mode}, client)
		ended <- err
	}()
	select {
	case <-agents.opened:
		return ended, nil
	case err := <-ended:
		return nil, err
	}
}

func endOf(t *testing.T, ended <-chan error) error {
	eventually(t, func() bool { return len(ended) > 0 })
	return <-ended
}

func TestWhatAnAdminGivesAHostsPowersIsKeptFromOperators(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	ctx, refused, h := m.operator(), m.refused(domain.Forbidden, "prod/mon/probe has Privileged"), m.addHost("h1")
	m.issue(m.cluster.Key.AdminToken(), "ci", domain.RoleOperator)
	m.ok(m.setSecret("key", "first"))
	deployed := m.deploy("prod", monitoring(privilegedKeys+", "+usesKey), true)
	assert.Contains(t, strings.Join(deployed.Warnings, "\n"), "only admins may change its application")
	h.place("probe", 0)

	page := m.id("page")
	refused(m.open(ctx, api.ExecAttach, "probe"))
	refused(m.open(ctx, api.ExecShell, "probe"))
	refused(m.open(ctx, api.ExecShell, "page"))
	refused(m.Services.Edit(ctx, deployed.IDs[0], document("{Name: mon, Context: {command: id}}")))
	refused(m.Services.Edit(ctx, m.id("probe"), document("{Name: probe, ImageID: probe}")))
	refused(m.Services.Clone(ctx, page, api.Clone{}))
	refused(m.Jobs.Run(ctx, api.JobRun{File: document("{Name: chore, ImageID: busybox}"), App: "prod/mon"}))
	refused(m.Secrets.Set(ctx, "key", api.SecretValue{Value: []byte("second")}))
	keeper := &shellKeeper{shell: domain.SavedShell{Name: "fix", ServiceID: page, Image: "nginx", Base: imageID("1")}}
	refused(facade.New(facade.Config{Store: m.store, Agents: oneEngine{engine: keeper}}).Instances.Commit(ctx, api.Commit{Container: "fix"}))

	// Whoever is on call can still keep it going.
	m.ok(m.Services.Tune(ctx, m.id("probe"), api.Tuning{Instances: new(2)}))
	m.ok(m.Instances.Restart(ctx, m.targets("page")))

	// An edit restarts nothing, so the instance is still privileged.
	m.ok(m.edit("probe", func(s *domain.Service) { s.Privileged = false }))
	m.refused(domain.Forbidden, "a running instance of prod/mon/probe has Privileged")(m.open(ctx, api.ExecAttach, "probe"))
	h.work.Assignments = nil
	h.place("probe", 0)
	_, err := m.open(ctx, api.ExecAttach, "probe")
	assert.NoError(t, err)
}

func TestAnAdminsPrivilegedJobKeepsOperatorsOutOnlyOfWhatItShares(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	chore := api.JobRun{File: document("{Name: chore, ImageID: busybox}")}
	m.submitJob(`{Name: trim, Schedule: "@daily", ` + privilegedKeys + "}")
	_, err := m.Jobs.Run(m.operator(), chore)
	require.NoError(t, err)
	m.submitJob(`{Name: trim, Schedule: "@daily", Volumes: [{ResourcePath: scripts, ContainerPath: /s}], ` + privilegedKeys + "}")
	m.refused(domain.Forbidden, "trim has Privileged")(m.Jobs.Run(m.operator(), chore))
}

func TestWithdrawingAPermissionStopsNothingButOperatorsTerminals(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	h := m.addHost("h1")
	m.permit(api.PermissionChange{Privileged: new(true), Processes: new(true)})
	m.ok(m.Templates.Deploy(m.operator(), api.Deployment{DeploymentID: "prod", Template: new(document(monitoring(privilegedKeys))), Start: true}))
	a := h.place("probe", 0)
	ended, err := m.open(m.operator(), api.ExecAttach, "probe")
	require.NoError(t, err)

	withdrawn := m.permit(api.PermissionChange{Privileged: new(false)})
	assert.Regexp(t, "^nothing is stopped.*: prod/mon/probe$", strings.Join(withdrawn.Warnings, "\n"))
	assert.ErrorContains(t, endOf(t, ended), "has Privileged")
	assert.Equal(t, domain.Permissions{Processes: true}, m.store.Pool(domain.DefaultPool).Permissions)
	assert.Equal(t, domain.DesiredRun, m.get("probe").DesiredState)
	spec, err := m.Members.Spec(m.ctx, h.id, a.SpecRequest())
	require.NoError(t, err)
	assert.True(t, spec.Privileged)
}

func TestNoVolumeNamesAPathOfTheHost(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	for _, source := range []string{"../../etc", "a/../../etc", `{{print ".." "/etc"}}`} {
		file := document(monitoring(fmt.Sprintf("ImageID: probe, Volumes: [{ResourcePath: %q, ContainerPath: /host}]", source)))
		m.refused(domain.Invalid, "ResourcePath")(m.Templates.Deploy(m.ctx, api.Deployment{DeploymentID: "prod", Template: &file}))
	}
}

func TestAnOperatorsFailedUpdateBringsBackNoPower(t *testing.T) {
	t.Parallel()
	s := running(t, web("v1", "Privileged: true"))
	s.apply(blog(web("crash")))
	s.ends(2, api.RolloutReverted) // an admin's attempt to do without it
	s.ends(3, api.RolloutHealthy)

	s.ok(s.Instances.Stop(s.ctx, s.targets("web")))
	eventually(t, func() bool { return len(s.status("web").Status) == 0 })
	s.apply(blog(web("crash")))
	s.ends(4, api.RolloutStored)
	s.ok(s.Instances.Start(s.operator(), s.targets("web")))
	s.outcome(s.Apps.Apply(s.operator(), api.Apply{Template: document(blog(web("crash", "Hostname: other")))}))
	assert.Contains(t, s.ends(5, api.RolloutFailed).Message, "cannot be reverted to revision 3: there prod/blog/web has Privileged")
}
