package edge

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/await"
	"serviced/internal/route"
	"serviced/node/internal/mesh"
)

func (w *wire) tally(requests int) map[string]int {
	counts := map[string]int{}
	for range requests {
		counts[w.get("shop").body]++
	}
	return counts
}

func TestTheFittestInstancesTakeTurns(t *testing.T) {
	r := newRig(t)
	a, b, c := r.app("a", nil).Backend, r.app("b", nil).Backend, r.app("c", nil).Backend
	r.shop(a, b, as(route.Silent, c))
	w := r.dial(r.plain())
	assert.Equal(t, map[string]int{"a": 3, "b": 3}, w.tally(6))
	r.shop(as(route.Unready, a), as(route.Leaving, b), as(route.Silent, c))
	assert.Equal(t, map[string]int{"c": 6}, w.tally(6))
}

func TestInstancesThatRefuseOrAreCutOffArePassedOver(t *testing.T) {
	r := newRig(t)
	dead, cutOff := r.app("dead", nil), r.app("cut off", nil)
	dead.server.Close()
	var dials atomic.Int32
	r.hindrances.Store("cut off", func(ctx context.Context) error {
		dials.Add(1)
		<-ctx.Done()
		return ctx.Err()
	})
	r.shop(dead.Backend, cutOff.Backend, r.app("a", nil).Backend)
	w := r.dial(r.plain())
	assert.Equal(t, map[string]int{"a": 30}, w.tally(30))
	assert.Contains(t, []int32{1, 2}, dials.Load())
	r.shop(dead.Backend)
	assert.Equal(t, errUnreachable.Error()+"\n", w.get("shop").body)
}

func TestRequestsWaitForTheSuccessorOfALeavingInstance(t *testing.T) {
	r := newRig(t)
	old, refused := r.app("old", nil).Backend, await.NewSignal()
	r.hindrances.Store("old", func(context.Context) error {
		refused.Wake()
		return fmt.Errorf("the gateway: %w", mesh.ErrLeaving)
	})
	r.shop(old)
	w := r.dial(r.plain()).ask("shop")
	<-refused
	r.shop(as(route.Leaving, old))
	r.shop(as(route.Leaving, old), r.app("new", nil).Backend)
	assert.Equal(t, "new", w.reply().body)
}

func TestTheWaitForASuccessorEnds(t *testing.T) {
	r := newRig(t)
	r.patience.handover = headStart
	r.shop(as(route.Leaving, r.app("old", nil).Backend))
	assert.Equal(t, http.StatusServiceUnavailable, r.dial(r.plain()).get("shop").status)
}

func TestALeavingInstanceLosesIdleLinksAtOnceAndBusyOnesAfterTheirResponse(t *testing.T) {
	r := newRig(t)
	arrived, proceed := make(chan struct{}), make(chan struct{})
	a := r.app("a", func(_ http.ResponseWriter, req *http.Request) {
		if req.Host == "shop.slow" {
			close(arrived)
			<-proceed
		}
	})
	r.shop(a.Backend)
	slow := r.dial(r.plain()).ask("shop.slow")
	<-arrived
	r.dial(r.plain()).get("shop")
	require.EqualValues(t, 2, a.open.Load())
	r.shop(as(route.Leaving, a.Backend))
	eventually(t, "the idle link closes", func() bool { return a.open.Load() == 1 })
	close(proceed)
	assert.Equal(t, http.StatusOK, slow.reply().status)
	eventually(t, "the busy link closes", func() bool { return a.open.Load() == 0 })
}

func TestOnlyWhatIsSafeIsSentAgain(t *testing.T) {
	r := newRig(t)
	var posts atomic.Int32
	r.shop(r.rawApp(func(w *wire) { // answers the first request of a connection, and hangs up on the second
		for i := range 2 {
			req, err := http.ReadRequest(w.in)
			if err != nil {
				return
			}
			if req.Method == http.MethodPost {
				posts.Add(1)
				return
			}
			if i == 0 {
				w.say("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
			}
		}
	}))
	w := r.dial(r.plain())
	assert.Equal(t, map[string]int{"ok": 4}, w.tally(4))
	assert.Equal(t, http.StatusBadGateway, w.say("POST / HTTP/1.1\r\nHost: shop\r\n\r\n").reply().status)
	assert.EqualValues(t, 1, posts.Load())
}

func TestAPostAvoidsALinkThatTheInstanceHasClosed(t *testing.T) {
	r := newRig(t)
	a := r.app("a", nil)
	r.shop(a.Backend)
	w := r.dial(r.plain())
	w.get("shop")
	a.server.CloseClientConnections()
	assert.Equal(t, "a", w.say("POST / HTTP/1.1\r\nHost: shop\r\n\r\n").reply().body)
}

// load posts from several clients until it is stopped. progress waits for some more responses.
func load(t *testing.T, client *http.Client, url string) (progress, stop func()) {
	var answered atomic.Int32
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	for i := range 6 {
		body := strings.Repeat("x", 1+i%2*smallBody)
		running.Go(func() {
			for ctx.Err() == nil {
				response, err := client.Post(url, "x/y", strings.NewReader(body))
				if !assert.NoError(t, err) {
					return
				}
				text, err := io.ReadAll(response.Body)
				response.Body.Close()
				if !assert.NoError(t, err) || !assert.Equal(t, http.StatusOK, response.StatusCode, string(text)) {
					return
				}
				answered.Add(1)
			}
		})
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return func() {
		goal := answered.Load() + 30
		eventually(t, "requests are answered", func() bool { return answered.Load() >= goal || t.Failed() })
	}, stop
}

func TestARollingUpdateUnderLoadFailsNoRequest(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig, client *http.Client, url string) {
		old := r.app("0", nil)
		r.shop(old.Backend)
		progress, stop := load(t, client, url)
		for i := 1; i <= 10; i++ {
			progress()
			next := r.app(fmt.Sprint(i), nil)
			r.hindrances.Store(old.Key, func(context.Context) error { return mesh.ErrLeaving })
			r.shop(as(route.Leaving, old.Backend), as(route.Unready, next.Backend))
			r.shop(as(route.Leaving, old.Backend), next.Backend)
			progress()
			eventually(t, "the old instance is drained", func() bool { return old.open.Load() == 0 })
			old.server.Close()
			r.shop(next.Backend)
			old = next
		}
		stop()
	})
}
