package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

func TestFreedRoomGoesByPriorityAndThenByThePoolsOrder(t *testing.T) {
	for queueOrder, next := range map[domain.QueueOrder]string{domain.QueueLargest: "large", domain.QueueOldest: "old"} {
		t.Run(string(queueOrder), func(t *testing.T) {
			w := newWorld(t, "a")
			w.setPool(func(pool *domain.Pool) { pool.QueueOrder = queueOrder })
			w.apply("hog", memory(8*gib))
			w.apply("old", memory(5*gib))
			w.apply("large", memory(7*gib))
			w.apply("urgent", memory(4*gib), priority(1))
			w.elect()
			w.apply("hog", stopped)
			w.expect("a: urgent/0")
			w.elect()
			w.apply("urgent", stopped)
			w.expect("a: " + next + "/0")
		})
	}
}

func TestWhatDoesNotFitHoldsNothingUp(t *testing.T) {
	w := newWorld(t, "a")
	w.edit("huge", memory(9*gib), priority(1))
	w.apply("small")
	w.expect("a: small/0")
}

func TestEachPartOfAQuotaBoundsAnApplication(t *testing.T) {
	for text, quota := range map[string]domain.Quota{
		"2 instances; see `serviced pool set default --quota-instances`": {Instances: 2},
		"2.5G of memory; see `serviced pool set default --quota-memory`": {Resources: domain.Resources{Memory: 5 * gib / 2}},
		"2 cores; see `serviced pool set default --quota-cores`":         {Resources: domain.Resources{Millicores: 2000}},
		"0.5 GPUs; see `serviced pool set default --quota-gpus`":         {MilliGPUs: 500},
	} {
		t.Run(text, func(t *testing.T) {
			w := newWorld(t, "a")
			w.host("a").plugIn(cardT4(0))
			w.setPool(func(pool *domain.Pool) { pool.AppQuota = quota })
			w.apply("web", count(3), cores(1), cardPart(0.25))
			w.elect()
			w.pass(0)
			w.expect("a: web/0 web/1")
			assert.Equal(t, "its application would be over the pool's quota of "+text, w.why("web", 2))
			w.setPool(func(pool *domain.Pool) { pool.AppQuota = domain.Quota{} })
			w.pass(0)
			w.expect("a: web/0 web/1 web/2")
		})
	}
}

func TestEachApplicationHasAQuotaOfItsOwn(t *testing.T) {
	w := newWorld(t, "a")
	w.setPool(func(pool *domain.Pool) { pool.AppQuota.Instances = 1 })
	w.apply("web", count(2))
	other := w.services["web"]
	other.ID, other.App, other.Path = "shop", "other", "shop"
	w.tell(func(p *Planner) { p.SetApp("other", []Service{other}) })
	w.pass(0)
	w.expect("a: shop/0 web/0")
}

func TestALoweredQuotaStopsNothingAndBarsOnlyGrowth(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("web", count(2))
	w.setPool(func(pool *domain.Pool) { pool.AppQuota.Memory = gib })
	w.host("a").drain()
	w.apply("web", updated("v2"))
	w.pass(time.Minute)
	w.expect("b: web/0 web/1")
	assert.Empty(t, w.backlog.Waits)
	w.apply("web", memory(2*gib), updated("v3"))
	assert.Contains(t, w.why("web", 0), "it runs on, as its replacement has no place: its application would be over")
}

func TestAGangIsWithinTheQuotaWholeOrWaits(t *testing.T) {
	w := newWorld(t, "a")
	w.setPool(func(pool *domain.Pool) { pool.AppQuota.Instances = 2 })
	w.apply("train", count(3), asGang(domain.Gang{}))
	w.expect("")
	assert.Contains(t, w.why("train", 0), "over the pool's quota of 2 instances")
}
