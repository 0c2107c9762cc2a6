package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/extender/internal/gas"
)

const cardsKey = "gas-container-cards"

type binderFunc func(gas.Pod) error

func (f binderFunc) Bind(_ context.Context, pod gas.Pod) error { return f(pod) }

func answers(err error) binderFunc { return func(gas.Pod) error { return err } }

// withCards has the nodes n and m, whose every card has room for one pod.
func withCards(numbers string, count int64) *Ledger {
	l := New()
	for _, name := range []string{"n", "m"} {
		l.SetNode(name, gas.Node{Labels: map[string]string{gas.Prefix + "gpu-numbers": numbers}, Allocatable: gas.Resources{"i915": 10 * count, "memory.max": 8 * count}})
	}
	return l
}

func pod(name string) gas.Pod {
	return gas.Pod{Name: name, UID: name, Containers: []gas.Container{{Requests: gas.Resources{"i915": 1, "memory.max": 5}}}}
}

func bind(l *Ledger, name, node string, b binderFunc) error {
	l.SetPod(pod(name))
	return l.Bind(context.Background(), b, pod(name).Key(), name, node)
}

func hasRoom(l *Ledger) bool {
	d, _ := gas.ReadDemand(pod("probe"))
	_, err := l.Fit("probe", d, "n")
	return err == nil
}

func TestConcurrentBindsNeverOverfillACard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, given := withCards("0.1.2", 3), make(chan string, 50)
		var binds sync.WaitGroup
		began := time.Now()
		for i := range cap(given) {
			binds.Go(func() {
				_ = bind(l, fmt.Sprint(i), "n", func(p gas.Pod) error {
					<-time.After(time.Second)
					given <- p.Annotations[cardsKey]
					return nil
				})
			})
		}
		binds.Wait()
		require.Len(t, given, 3)
		assert.ElementsMatch(t, []string{"card0", "card1", "card2"}, []string{<-given, <-given, <-given})
		assert.Equal(t, time.Second, time.Since(began), "binds waited for each other")
	})
}

func TestARefusedBindGivesItsCardsBackAtOnce(t *testing.T) {
	l := withCards("0", 1)
	require.ErrorIs(t, bind(l, "a", "n", answers(ErrRefused)), ErrRefused)
	assert.True(t, hasRoom(l))
}

func TestABindOfUnknownOutcomeHoldsItsCardsUntilThatIsKnown(t *testing.T) {
	lost := answers(errors.New("connection reset"))
	for name, c := range map[string]struct {
		then              func(l *Ledger)
		roomNow, roomLate bool
	}{
		"it never shows":           {then: func(*Ledger) {}, roomLate: true},
		"it took effect":           {then: func(l *Ledger) { l.SetPod(boundTo("n")) }},
		"a second try works":       {then: func(l *Ledger) { _ = bind(l, "a", "n", answers(nil)) }},
		"a second try is refused":  {then: func(l *Ledger) { _ = bind(l, "a", "n", answers(ErrRefused)) }, roomLate: true},
		"a try elsewhere is sent":  {then: func(l *Ledger) { _ = bind(l, "a", "m", lost) }, roomLate: true},
		"it shows on another node": {then: func(l *Ledger) { l.SetPod(boundTo("m")) }, roomNow: true, roomLate: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := withCards("0", 1)
				require.Error(t, bind(l, "a", "n", lost))
				c.then(l)
				assert.Equal(t, c.roomNow, hasRoom(l))
				<-time.After(2 * doubt)
				assert.Equal(t, c.roomLate, hasRoom(l))
			})
		})
	}
}

func boundTo(node string) gas.Pod {
	p := pod("a")
	p.Node, p.Annotations = node, map[string]string{cardsKey: "card0"}
	return p
}

func TestCardsAreHeldUntilThePodEnds(t *testing.T) {
	finished, successor := boundTo("n"), pod("a")
	finished.Finished, successor.UID = true, "another"
	for name, end := range map[string]func(*Ledger){
		"finished": func(l *Ledger) { l.SetPod(finished) },
		"deleted":  func(l *Ledger) { l.DeletePod(finished.Key()) },
		"replaced": func(l *Ledger) { l.SetPod(successor) },
	} {
		l := withCards("0", 1)
		require.NoError(t, bind(l, "a", "n", answers(nil)))
		l.SetPod(pod("a"))
		assert.False(t, hasRoom(l), "news from before the bind freed the card")
		end(l)
		assert.True(t, hasRoom(l), name)
	}
}

func TestABindWaitsForNewsOfItsPodAndChecksTheUID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, key := withCards("0", 1), pod("a").Key()
		time.AfterFunc(lag/2, func() { l.SetPod(pod("a")) })
		require.NoError(t, l.Bind(t.Context(), answers(nil), key, "a", "n"))
		require.ErrorIs(t, l.Bind(t.Context(), answers(nil), key, "another", "m"), errUnknownPod)
		require.ErrorIs(t, l.Bind(t.Context(), answers(nil), key, "a", "gone"), errUnknownNode)
		l.SetPod(boundTo("n"))
		require.ErrorContains(t, l.Bind(t.Context(), answers(nil), key, "a", "n"), "already bound to n")
	})
}
