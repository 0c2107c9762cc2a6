package facade_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func TestWhatNoHostCouldRunIsAcceptedWithAWarning(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.addHost("h")
	huge := blog("Name: web, ImageID: x, Instances: 1, RAMCommitment: 9G")
	const cause = "/blog/web: no host in pool default could run it, even if empty; the nearest, h, allows 8G of memory, not "
	dry := m.outcome(m.Apps.Apply(m.ctx, api.Apply{Template: document(huge), DryRun: true}))
	assert.Equal(t, []string{"prod" + cause + "9G"}, dry.Warnings)
	assert.Equal(t, dry.Warnings, m.deploy("prod", huge, false).Warnings)
	assert.Equal(t, dry.Warnings, m.apply(huge).Warnings)

	assert.NotContains(t, m.ok(m.edit("web", func(s *domain.Service) { s.Description = "large" })).Warnings, dry.Warnings[0])
	assert.Contains(t, m.ok(m.edit("web", func(s *domain.Service) { s.RAMCommitment = "10G" })).Warnings, "prod"+cause+"10G")
}

func TestTaints(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	h := m.addHost("h")
	m.deploy("prod", blog(web("v1")), true)
	h.place("web", 0)
	change := func(change api.HostChange) (api.Result, error) { return m.Hosts.Change(m.ctx, "h", change) }
	warnings := m.ok(change(api.HostChange{AddTaints: []domain.Taint{"team=db", "spare"}})).Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "1 instance(s) on host h do not tolerate that, and stay")
	m.ok(change(api.HostChange{AddTaints: []domain.Taint{"team=web"}}))
	assert.Equal(t, []domain.Taint{"spare", "team=web"}, h.describe().Taints)

	m.refused(domain.Invalid, `"a b" must be KEY or KEY=VALUE`)(change(api.HostChange{AddTaints: []domain.Taint{"a b"}, RemoveTaints: []string{"spare"}}))
	m.refused(domain.Invalid, "given twice")(change(api.HostChange{AddTaints: []domain.Taint{"k=1", "k=2"}}))
	assert.Equal(t, []string{"host h has no taint none"}, m.ok(change(api.HostChange{RemoveTaints: []string{"none", "team"}})).Warnings)
	assert.Equal(t, []domain.Taint{"spare"}, h.describe().Taints)
	m.ok(change(api.HostChange{Taints: &[]domain.Taint{}}))
	assert.Empty(t, h.describe().Taints)
}

func TestStatusCountsWhatWaitsUnderEachMaster(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.leader()
	m.deploy("prod", blog(web("v1")), true)
	status, err := m.Cluster.Status(m.ctx)
	require.NoError(t, err)
	assert.Equal(t, []string{domain.DefaultPool}, status.Masters[0].Leads)
	assert.Equal(t, 3, status.Masters[0].Queued)
	assert.NotZero(t, status.Masters[0].RenewedAt)
}
