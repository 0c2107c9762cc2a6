package plan

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

// cardWorld has a host a with some cards, and a host b with none.
func cardWorld(t *testing.T, list ...domain.Card) *world {
	t.Parallel()
	w := newWorld(t, "a", "b")
	w.host("a").plugIn(list...)
	w.pass(0)
	return w
}

func (w *world) cardAdvice(id string) string {
	return strings.Join(w.rehearse(func() {}).Why(appID, id).Remedies, "\n")
}

func TestMemoryIsCountedCardByCard(t *testing.T) {
	w := cardWorld(t, cardT4(0), cardT4(0))
	w.apply("m", count(3), onCards(domain.GPURequest{Memory: "5G"}))
	w.expectCards("m/0=a:c0 m/1=a:c1")
	assert.Equal(t, "no host fits: 1 of 2 without the GPUs for it (it needs 1 card with 5G of memory; on b, the host has no cards); "+
		"1 of 2 short of room on GPUs (it needs 1 card with 5G of memory; on a, no card has the room (the nearest, c0, has 3G of 8G free))", w.why("m", 2))
	assert.Contains(t, w.cardAdvice("m"), "set GPU.Memory to 3072M")
}

func TestAHostMayMixVendors(t *testing.T) {
	w := cardWorld(t, cardArc(), cardMI210(0), cardT4(0))
	w.apply("big", onCards(domain.GPURequest{Memory: "12G"}))
	w.apply("cuda", onCards(domain.GPURequest{Models: []string{"NVIDIA t4"}}))
	w.apply("any", count(2), onCards(domain.GPURequest{Count: 1}))
	w.expectCards("any/0=a:c0 big/0=a:c1 cuda/0=a:c2")
}

func TestSingleNUMATakesCardsOfOneNode(t *testing.T) {
	w := cardWorld(t, cardT4(0), cardT4(1), cardT4(1), cardT4(2))
	w.apply("m", count(2), onCards(domain.GPURequest{Count: 2, SingleNUMA: true}))
	w.expectCards("m/0=a:c1,c2")
	assert.Contains(t, w.why("m", 1), "different NUMA nodes")
	assert.Contains(t, w.cardAdvice("m"), "drop GPU.SingleNUMA")
}

func TestSameCardTakesACardWithRoomForAllAndLeavesItTogether(t *testing.T) {
	w := cardWorld(t, cardT4(0), cardT4(0), cardT4(0))
	w.apply("other", cardPart(0.5))
	w.edit("decoder", onSameCard(0.3))
	w.apply("detector", onSameCard(0.4))
	w.expectCards("decoder/0=a:c1 detector/0=a:c1 other/0=a:c0")
	w.host("a").setCard("c1", domain.CardDraining)
	w.pass(0)
	w.expectCards("decoder/0=a:c2 detector/0=a:c2 other/0=a:c0")
	w.host("b").plugIn(cardMI210(0))
	w.host("a").loseCard("c2")
	w.pass(0)
	w.expectCards("decoder/0=b:c0 detector/0=b:c0 other/0=a:c0")
}

func TestAGroupMovesToAnotherCardWhenOneOfItGrows(t *testing.T) {
	w := cardWorld(t, cardT4(0), cardT4(0))
	w.edit("decoder", onSameCard(0.2))
	w.apply("detector", onSameCard(0.2))
	w.apply("other", cardPart(0.5))
	w.expectCards("decoder/0=a:c0 detector/0=a:c0 other/0=a:c0")
	w.apply("detector", onSameCard(0.7), updated("v2"))
	w.expectCards("decoder/0=a:c1 detector/0=a:c1 other/0=a:c0")
}

func TestAGroupMovesToAnotherCardWhenOneJoinsIt(t *testing.T) {
	w := cardWorld(t, cardT4(0), cardT4(0))
	w.apply("decoder", onSameCard(0.2))
	w.apply("other", cardPart(0.5))
	w.apply("detector", onSameCard(0.7))
	w.expectCards("decoder/0=a:c1 detector/0=a:c1 other/0=a:c0")
}

func TestAGroupThatMustStartFirstOnAFullCardComesToRest(t *testing.T) {
	w := cardWorld(t, cardT4(0))
	w.edit("decoder", onSameCard(0.2), order(domain.StartFirst))
	w.apply("detector", onSameCard(0.7), order(domain.StartFirst), memory(2*gib))
	w.edit("decoder", onSameCard(0.5), updated("v2"))
	w.apply("detector", onSameCard(0.2), updated("v2"))
	w.expectCards("decoder/0=a:c0 detector/0=a:c0")
	assert.Contains(t, w.why("detector", 0), "its replacement has no place")
}

func TestAGroupDoesNotChangeCardsOnAHostWithoutTheMemoryToStartFirst(t *testing.T) {
	w := cardWorld(t, cardT4(0), cardT4(0))
	w.edit("decoder", onSameCard(0.2), order(domain.StartFirst), memory(4*gib))
	w.apply("detector", onSameCard(0.2))
	w.apply("decoder", onSameCard(0.7), updated("v2"))
	w.expectCards("decoder/0=a:c0 detector/0=a:c0")
	assert.Contains(t, w.why("decoder", 0), "its replacement has no place")
}

func TestADisabledCardKeepsOnlyWhatItHas(t *testing.T) {
	w := cardWorld(t, cardT4(0))
	w.apply("m", cardPart(0.3))
	w.host("a").setCard("c0", domain.CardDisabled)
	w.apply("m", count(2), updated("v2"))
	w.expectCards("m/0=a:c0")
	assert.Equal(t, "v2", w.host("a").work.Assignments[0].Revision)
	assert.Contains(t, w.cardAdvice("m"), "serviced gpu enable a c0")
	w.host("a").setCard("c0", "")
	w.pass(0)
	w.expectCards("m/0=a:c0 m/1=a:c0")
}

func TestADrainPrefersTheSameHostAndWaitsForRoom(t *testing.T) {
	w := cardWorld(t, cardT4(0), cardT4(0))
	w.apply("m", cardPart(1))
	w.host("b").plugIn(cardT4(0))
	w.watch = func() { assert.Equal(t, 1, w.healthy("m")) }
	for _, want := range []string{"m/0=a:c1", "m/0=b:c0"} {
		w.host("a").setCard(string(w.host("a").work.Assignments[0].Cards.IDs), domain.CardDraining)
		w.pass(0)
		w.expectCards(want)
	}
	w.host("b").setCard("c0", domain.CardDraining)
	w.pass(time.Hour)
	w.expectCards("m/0=b:c0")
	assert.Contains(t, w.why("m", 0), "it runs on, as its replacement has no place")
}

func TestWhyNamesCardsAndTheOneToEnable(t *testing.T) {
	w := cardWorld(t, cardT4(0))
	w.apply("m", cardPart(0.5))
	why := w.rehearse(func() {}).Why(appID, "m")
	assert.Contains(t, why.Instances[0].Reason, "; it has card c0")
	assert.Contains(t, why.Hosts[0].Reason, "; it would get card c0")

	w.host("b").plugIn(cardT4(0))
	w.host("b").setCard("c0", domain.CardDisabled)
	w.apply("big", cardPart(0.7))
	assert.Contains(t, w.cardAdvice("big"), "serviced gpu enable b c0")

	w.host("a").loseCard("c0")
	w.pass(0)
	assert.Contains(t, w.rehearse(func() {}).Why(appID, "m").Instances[0].Reason, "it must leave card c0, as its host no longer reports all of its cards")
}

func TestAnUpdateKeepsItsCardUnlessItMustStartFirst(t *testing.T) {
	w := cardWorld(t, cardT4(0), cardT4(0))
	w.apply("m", cardPart(1))
	w.apply("m", updated("v2"))
	w.expectCards("m/0=a:c0")
	w.watch = func() { assert.Equal(t, 1, w.healthy("m")) }
	w.apply("m", order(domain.StartFirst), updated("v3"))
	w.expectCards("m/0=a:c1")
}

func TestACardIsNotUsedUntilItsLastUserHasStopped(t *testing.T) {
	w := cardWorld(t, cardT4(0))
	w.apply("old", cardPart(1))
	w.host("a").slow = true
	w.apply("old", stopped)
	w.apply("new", cardPart(1))
	w.expectCards("new/0=a:c0(hold) old/0=a:c0(stop)")
	assert.Contains(t, w.why("new", 0), "must leave card c0 of host a first")
	w.host("a").slow = false
	w.pass(0)
	w.expectCards("new/0=a:c0")
}

func TestEveryHostLeavesOutHostsWithoutCards(t *testing.T) {
	w := cardWorld(t, cardT4(0), cardT4(0))
	w.apply("m", everyHost(true), cardPart(0.1))
	w.expectCards("m/0=a:c0")
	assert.Empty(t, w.backlog.Waits)
	w.host("a").setCard("c0", domain.CardDraining)
	w.pass(0)
	assert.Len(t, w.placements(), 1)
	assert.EqualValues(t, "c1", w.host("a").work.Assignments[0].Cards.IDs)
}

func TestARebalanceChoosesCardsOnTheNewHost(t *testing.T) {
	w := cardWorld(t, cardT4(0), cardT4(0), cardT4(0), cardT4(0))
	w.apply("m", count(4), cardPart(1))
	w.host("b").plugIn(cardT4(0))
	w.host("a").setCard("c0", domain.CardDisabled)
	w.pass(0)
	w.rebalance()
	w.pass(0)
	w.expectCards("m/0=a:c0 m/1=a:c1 m/2=a:c2 m/3=b:c0")
	moves, _ := w.rebalance()
	assert.Empty(t, moves)
}

func TestAHostThatRefusesItsCardsGetsNoVolume(t *testing.T) {
	for name, deploy := range map[string]func(*world){
		"its own": func(w *world) { w.edit("train", cardPart(1), volumes("data")) },
		"a shared one": func(w *world) {
			w.edit("train", cardPart(1), volumes("data"), memory(2*gib))
			w.edit("feed", volumes("data"))
		},
		"its group's": func(w *world) {
			w.edit("train", cardPart(1), colocatedIn("pod"))
			w.edit("feed", volumes("data"), colocatedIn("pod"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a", "b")
			w.host("a").plugIn(cardT4(0))
			w.host("b").plugIn(cardT4(0))
			w.pass(0)
			w.host("a").refusing = true
			deploy(w)
			w.pass(0)
			assert.Equal(t, "b", w.data.Volumes["data"].HostID)
			assert.Equal(t, 1, w.healthy("train"))
		})
	}
}
