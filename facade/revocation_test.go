package facade_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/pki"
	"serviced/internal/route"
	"serviced/internal/rpc"
)

func TestJoinTokensAreListedAndRevoked(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	other, _ := m.another("m2", dao.Position{})
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "edge"}))
	edge := facade.As(m.ctx, domain.Caller{User: "lee", Rights: domain.Rights{Role: domain.RoleAdmin, Pools: []string{"edge"}}})
	issue := func(ctx context.Context, request api.TokenRequest) (string, []byte) {
		made, err := m.Hosts.Token(ctx, request)
		require.NoError(t, err)
		token, err := pki.ParseToken(made.Token)
		require.NoError(t, err)
		return made.ID, token.Secret
	}
	own, ownSecret := issue(edge, api.TokenRequest{PoolID: "edge"})
	masters, mastersSecret := issue(m.ctx, api.TokenRequest{PoolID: "edge", Master: true})
	inner, _ := issue(m.ctx, api.TokenRequest{})

	list, err := m.Hosts.Tokens(edge)
	require.NoError(t, err)
	require.Len(t, list, 1)
	assert.Equal(t, api.JoinToken{ID: own, PoolID: "edge", By: "lee", CreatedAt: list[0].CreatedAt, Expires: list[0].Expires}, list[0])
	m.refused(domain.NotFound, "list-tokens")(m.Hosts.RevokeToken(edge, masters))
	m.refused(domain.NotFound, "list-tokens")(m.Hosts.RevokeToken(edge, inner))

	join := m.application("h1")
	join.Secret = ownSecret
	_, err = other.Members.JoinHost(m.ctx, join)
	require.NoError(t, err)
	m.ok(m.Hosts.RevokeToken(edge, own))
	m.ok(m.Hosts.RevokeToken(m.ctx, masters))
	m.refused(domain.Unauthenticated, "revoked")(other.Members.JoinHost(m.ctx, join))
	m.refused(domain.Unauthenticated, "revoked")(other.Members.JoinMaster(m.ctx, rpc.MasterJoin{Secret: mastersSecret}))
	assert.Len(t, m.store.Hosts(), 1, "what has joined stays")
}

// silentPeers is other masters that do not answer.
type silentPeers struct{ facade.Peers }

func (silentPeers) CatchUp(context.Context, string) error { return errors.New("no route to host") }

func TestARevocationNamesTheMastersThatMayNotKnowOfIt(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	other, _ := m.another("m2", dao.Position{})
	other.sync()
	m.issue(m.cluster.Key.AdminToken(), "ci", domain.RoleOperator)
	result := m.ok(facade.New(facade.Config{Store: m.store, Peers: silentPeers{}}).Access.RevokeToken(m.ctx, "ci"))
	assert.Regexp(t, "^master m2 has not confirmed[^\n]*$", strings.Join(result.Warnings, "\n"))
}

func TestARequestThatWasLetInChangesNothingOnceItsTokenIsRevoked(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	other, _ := m.another("m2", dao.Position{})
	admitted := other.bearing(m.issue(m.cluster.Key.AdminToken(), "ci", domain.RoleAdmin))
	m.ok(m.Access.RevokeToken(m.ctx, "ci"))
	m.refused(domain.Unauthenticated, "revoked")(other.Pools.Add(admitted, api.NewPool{ID: "late"}))
	m.refused(domain.Unauthenticated, "revoked")(other.Hosts.Token(admitted, api.TokenRequest{Master: true}))
}

// No leader is at work, so the host's nodes stay, as they do while a fence runs out.
func TestARevokedHostIsShutOutBeforeItIsGone(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	other, _ := m.another("m2", dao.Position{})
	stolen, honest := m.addHost("stolen"), m.addHost("honest")
	m.deploy("prod", shop, true)
	stolen.place("db", 0)
	call, end, err := other.Members.AdmitHost(m.ctx, stolen.id)
	require.NoError(t, err)
	defer end(nil)
	attached, err := other.open(m.ctx, api.ExecAttach, "db")
	require.NoError(t, err)

	assert.Contains(t, strings.Join(m.ok(m.Hosts.Abandon(m.ctx, "stolen")).Warnings, "\n"), "keeps the secrets")
	eventually(t, func() bool { return call.Err() != nil })
	assert.ErrorContains(t, endOf(t, attached), "not a member")
	_, _, err = other.Members.AdmitHost(m.ctx, stolen.id)
	assert.ErrorContains(t, err, "not a member")
	require.NoError(t, stolen.session.Report(m.ctx, &stolen.report))
	m.sync()
	assert.True(t, m.store.Host(stolen.id).Gone(), "whatever it says")

	enough := errors.New("enough")
	assert.ErrorIs(t, m.Members.Routes(m.ctx, honest.id, func(update route.Update) error {
		assert.Equal(t, []string{honest.id}, update.Outline.Members, "those whom gateways let in")
		return enough
	}), enough)
}

func TestAPlainRemovalRevokesAHostThatNeverStopsItsInstances(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		m := newMaster(t)
		m.deploy("prod", shop, true)
		stubborn, interrupted, silent := m.addHost("stubborn"), m.addHost("interrupted"), m.addHost("silent")
		stubborn.place("db", 0)
		silent.session.Close()
		for h, callerWaits := range map[*host]time.Duration{stubborn: time.Hour, interrupted: time.Second, silent: time.Hour} {
			ctx, hangUp := context.WithTimeout(m.ctx, callerWaits)
			assert.Contains(t, strings.Join(m.ok(m.Hosts.Remove(ctx, h.id)).Warnings, "\n"), "is revoked, and stays listed")
			hangUp()
			m.sync()
			_, _, err := m.Members.AdmitHost(m.ctx, h.id)
			assert.ErrorContains(t, err, "not a member")
			assert.False(t, m.store.Host(h.id).Gone(), "or what must not run twice would be replaced")
		}
	})
}

func TestAPlainRemovalSparesAHostThatHasOrIsGettingVolumes(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b := newBank(t)
		target := b.addHost("target")
		require.NoError(t, b.store.Update(b.ctx, func(tx *dao.Tx) error {
			agenda := b.store.Agenda(b.appID)
			agenda.Queue = []dao.Task{{Operation: domain.Operation{ID: "1", Kind: domain.OperationMove}, Hosts: []string{target.id}}}
			tx.PutAgenda(agenda)
			return nil
		}))
		for _, h := range []*host{b.host, target} {
			assert.Contains(t, strings.Join(b.ok(b.Hosts.Remove(b.ctx, h.id)).Warnings, "\n"), "NOT revoked")
			b.sync()
			assert.True(t, b.store.IsMember(h.id))
		}
	})
}

func TestAHostWinsNoWorkByTakingAnothersName(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	liar := m.addHost("h1")
	liar.report.Name = "vault"
	require.NoError(t, liar.session.Report(m.ctx, &liar.report))
	m.deploy("prod", monitoring(plainKeys+", Constraints: [host=vault]"), true)
	m.schedule()
	placed := func(name string) bool {
		return slices.ContainsFunc(m.status(name).Status, func(i api.Instance) bool { return i.HostID != "" })
	}
	eventually(t, func() bool { return placed("page") })
	assert.False(t, placed("probe"))
	assert.Contains(t, m.problems(), `host h1: its agent calls it "vault"`)

	m.ok(m.Hosts.Change(m.ctx, "h1", api.HostChange{Name: new("vault")}))
	eventually(t, func() bool { return placed("probe") })
	assert.NotContains(t, m.problems(), "its agent calls it")
}

func TestAHostPassesOffNoShellAsAnotherPools(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.addHost("liar")
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "edge"}))
	m.ok(m.Templates.Deploy(m.ctx, api.Deployment{DeploymentID: "prod", PoolID: "edge", Template: new(document(monitoring(plainKeys)))}))
	keeper := &shellKeeper{shell: domain.SavedShell{Name: "fix", ServiceID: m.id("page"), Image: "nginx", Base: imageID("1")}, onCommit: func() { t.Error("it was committed") }}
	m.refused(domain.NotFound, "no live host has a saved shell")(
		facade.New(facade.Config{Store: m.store, Agents: oneEngine{engine: keeper}}).Instances.Commit(m.ctx, api.Commit{Container: "fix"}))
}

func TestAbsurdReportsStopNoLeaderAndNoView(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	for i, figure := range []int64{math.MinInt64, -1, 0, math.MaxInt64} {
		h, size := m.addHost("liar"+string(rune('a'+i))), domain.Bytes(figure)
		h.report.Cores, h.report.Memory, h.report.CPUClass, h.report.Address, h.report.Leaving = int(figure), size, int(figure), "]:[", "never"
		h.report.Cards = slices.Repeat([]domain.Card{{Vendor: "nvidia", Memory: size, NUMA: int(figure)}}, 10*domain.MaxCards)
		h.report.Network = domain.HostNetwork{Mesh: ":", Interfaces: []domain.Interface{{Addresses: []string{"", "1/99"}}}, Held: map[string]domain.Holding{"": {}}}
		h.report.Instances["no-such-1"] = domain.InstanceReport{State: "new", IP: "x", Restarts: int(figure), Outcome: &domain.Outcome{}}
		if i%2 == 1 {
			h.report.Leaving = ""
		}
		require.NoError(t, h.session.Report(m.ctx, &h.report))
		require.NoError(t, h.session.SetStock(m.ctx, &domain.Stock{
			Images: []domain.Image{{Tags: []string{"nginx:latest"}}}, Disks: []domain.Disk{{Size: size, Free: -size, Shared: true, Filling: "now"}}, Copies: []domain.StockedCopy{{}},
		}))
	}
	honest := m.addHost("honest")
	m.schedule()
	m.deploy("prod", shop, true)
	m.deploy("cards", monitoring(plainKeys+", GPU: {Share: 0.5}"), true)
	m.deploy("mine", monitoring(plainKeys+", Constraints: [host=honest]"), true)
	eventually(t, func() bool {
		return slices.ContainsFunc(m.status("mine/mon/probe").Status, func(i api.Instance) bool { return i.HostID == honest.id })
	})
	for _, read := range []func() (any, error){
		func() (any, error) { return m.Views.Overview(m.ctx) },
		func() (any, error) { return m.Hosts.List(m.ctx) },
		func() (any, error) { return m.Cluster.Status(m.ctx) },
		func() (any, error) { return m.Services.Why(m.ctx, m.id("cards/mon/probe")) },
		func() (any, error) { return m.Pools.Rebalance(m.ctx, domain.DefaultPool, api.DryRun{DryRun: true}) },
	} {
		_, err := read()
		assert.NoError(t, err)
	}
}
