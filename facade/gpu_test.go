package facade_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

const firstCard, secondCard = "GPU-aaaa1111", "GPU-aaaa2222"

func (h *host) reportCards(ids ...string) {
	h.report.Cards = nil
	for _, id := range ids {
		h.report.Cards = append(h.report.Cards, domain.Card{ID: id, Vendor: "nvidia", Model: "T4", Memory: 8 << 30})
	}
	require.NoError(h.t, h.session.Report(h.ctx, &h.report))
}

func TestCardsAreShownDrainedAndUsedAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, 0)
	h := s.addHost("h")
	h.reportCards(firstCard, secondCard)
	s.background(func(ctx context.Context) { s.simulate(ctx, h, nil) })
	text := blog(web("v1", "GPU: {Share: 0.25, Memory: 2G}"))
	dry := s.outcome(s.Apps.Apply(s.ctx, api.Apply{Template: document(text), DryRun: true}))
	require.Len(t, dry.Steps, 3)
	assert.EqualValues(t, firstCard, dry.Steps[2].Cards)
	s.apply(text)
	eventually(t, func() bool { return s.rollout(0).State == api.RolloutHealthy })

	card, each := h.describe().Cards[0], domain.CardUse{Milli: 250, Memory: 2 << 30}
	assert.Equal(t, domain.CardUse{Milli: 750, Memory: 6 << 30}, card.Committed)
	assert.Contains(t, card.Users, api.CardUser{ServiceID: s.id("web"), Path: "prod/blog/web", Index: 2, CardUse: each})
	assert.Equal(t, domain.CardGrant{IDs: firstCard, CardUse: each, Count: 1}, s.status("web").Status[0].Cards)
	pool, err := s.Pools.Get(s.ctx, domain.DefaultPool)
	require.NoError(t, err)
	assert.Equal(t, [2]int64{2, 750}, [2]int64{int64(pool.Cards), pool.MilliGPUs})

	before := s.edits()
	dry = s.outcome(s.Hosts.DrainCard(s.ctx, "h", firstCard, api.DryRun{DryRun: true}))
	require.Len(t, dry.Steps, 3)
	assert.EqualValues(t, secondCard, dry.Steps[0].Cards)
	assert.Equal(t, before, s.edits())

	s.ok(s.Hosts.DisableCard(s.ctx, "h", secondCard))
	assert.Equal(t, api.ActionWait, s.outcome(s.Hosts.DrainCard(s.ctx, "h", firstCard, api.DryRun{})).Steps[0].Action)
	assert.Empty(t, s.ok(s.Hosts.DisableCard(s.ctx, "h", firstCard)).IDs, "that does not end its drain")
	s.ok(s.Hosts.EnableCard(s.ctx, "h", secondCard))
	eventually(t, func() bool { return h.describe().Cards[0].Instances == 0 })
	assert.Equal(t, domain.CardDraining, h.describe().Cards[0].State)
	assert.Equal(t, 3, h.describe().Cards[1].Instances)
}

func TestAnAddressIsChosenOnAHostWithTheCards(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.addNetworkedHost(1)
	m.addNetworkedHost(2).reportCards(firstCard)
	m.apply(blog(exporter("serve", syslog) + ", GPU: {Count: 1}"))
	assert.Equal(t, "10.0.0.2", m.address("serve").IP)
	warnings := m.ok(m.Services.AssignIP(m.ctx, m.id("serve"), api.AssignIP{IP: "10.0.0.1"})).Warnings
	require.NotEmpty(t, warnings)
	assert.Contains(t, warnings[0], "only on host h1, which cannot take it")
}

func TestAServiceOnEveryHostIsNotMissedOnOneWithoutCards(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	h := s.addHost("gpu")
	h.reportCards(firstCard)
	s.background(func(ctx context.Context) { s.simulate(ctx, h, nil) })
	s.apply(blog(web("v1", "EveryHost: true, GPU: {Share: 0.1}")))
	eventually(t, func() bool { return s.rollout(0).State == api.RolloutHealthy })
}

func TestACardIsNamedWithoutDoubtAndItsStateOutlastsIt(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	h := m.addHost("h")
	m.refused(domain.NotFound, "host h has no cards")(m.Hosts.DisableCard(m.ctx, "h", firstCard))
	h.reportCards(firstCard, secondCard)
	m.refused(domain.NotFound, "nowhere")(m.Hosts.DrainCard(m.ctx, "nowhere", firstCard, api.DryRun{}))
	m.refused(domain.NotFound, "its cards are "+firstCard)(m.Hosts.DisableCard(m.ctx, "h", "GPU"))
	m.refused(domain.Invalid, "the IDs of 2 cards")(m.Hosts.DisableCard(m.ctx, "h", "GPU-aaaa"))
	assert.Empty(t, m.ok(m.Hosts.EnableCard(m.ctx, "h", firstCard)).IDs)

	m.ok(m.Hosts.DisableCard(m.ctx, "h", "GPU-aaaa1"))
	h.reportCards(secondCard)
	assert.Equal(t, api.Card{Card: domain.Card{ID: firstCard, NUMA: -1}, State: domain.CardDisabled, Missing: true}, h.describe().Cards[1])
	h.reportCards(firstCard, secondCard)
	assert.Equal(t, domain.CardDisabled, h.describe().Cards[0].State)
	h.reportCards(secondCard)
	m.ok(m.Hosts.EnableCard(m.ctx, "h", firstCard))
	assert.Len(t, h.describe().Cards, 1)
}
