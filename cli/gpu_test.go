package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func TestCardsAreListedWithTheirStatesAndLoads(t *testing.T) {
	t4 := domain.Card{ID: "card0", Vendor: "nvidia", Model: "T4", Memory: 16 << 30}
	s, out := recording(t.Context())
	require.NoError(t, cardTable().list(s, []hostCard{
		{HostName: "a", HostState: api.HostUp, Card: api.Card{Card: t4, Committed: domain.CardUse{Milli: 250, Memory: 4 << 30}, Instances: 1}},
		{HostName: "b", HostState: api.HostUp, Card: api.Card{Card: t4, State: domain.CardDraining}},
		{HostName: "c", HostState: api.HostSilent, Card: api.Card{Card: t4, State: domain.CardDraining, Instances: 1}},
		{HostName: "d", HostState: api.HostUp, Card: api.Card{Card: domain.Card{ID: "card1", NUMA: -1}, State: domain.CardDisabled, Missing: true}},
	}))
	for _, want := range []string{
		`a +card0 +nvidia T4 +enabled +0.25/1 +4G/16G +0 +1\n`, `b +card0 +nvidia T4 +drained `, ` host-silent,draining `, `d +card1 +- +missing,disabled +0/1 +- +- +0\n`,
	} {
		assert.Regexp(t, want, out.String())
	}
}

func TestAGrantShowsOnlyWhatWasAskedFor(t *testing.T) {
	for want, each := range map[string]domain.CardUse{
		"x,y": {Milli: 1000, Memory: 1 << 30}, "x,y(0.5)": {Milli: 500}, "x,y(1G)": {Memory: 1 << 30}, "x,y(0.001,1G)": {Milli: 1, Memory: 1 << 30},
	} {
		assert.Equal(t, want, grantText(domain.CardGrant{IDs: "x,y", CardUse: each}))
	}
	assert.Contains(t, renderSteps([]api.Step{{Action: api.ActionMove, Path: "web", From: "a", To: "b", Cards: "x"}}), "a -> b (x)")
}

func TestACardsDrainTellsOnlyOfItsOwnInstances(t *testing.T) {
	on := func(index int, hostID string, ids domain.CardIDs, message string) api.Instance {
		return api.Instance{Index: index, HostID: hostID, Cards: domain.CardGrant{IDs: ids}, InstanceReport: domain.InstanceReport{Message: message}}
	}
	web := api.ServiceStatus{Status: []api.Instance{on(0, "a", "x,y", "no room"), on(1, "b", "x", "other host"), on(2, "a", "xy", "other card")}}
	web.Path = "web"
	lines := cardDrainLines("a", api.Card{Card: domain.Card{ID: "x"}, Instances: 1}, []api.ServiceStatus{web})
	require.Len(t, lines, 2)
	assert.Equal(t, "x: 1 instance(s) left", lines[0])
	assert.Contains(t, lines[1], "no room")
}
