package imports

import (
	"context"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/route"
	"serviced/node/internal/instance"
	"serviced/node/internal/mesh"
)

// scripted is a proxy whose peers behave as they are named, behind the name db. It has no sockets, so its clock can be a bubble's.
func scripted(t *testing.T) (p *Proxy, wire func(map[string]route.Standing)) {
	dir := instance.At(t.TempDir(), "web-0-1")
	require.NoError(t, dir.Create())
	p = newProxy(Config{Dir: dir, Note: func(string) {}, Changed: func() {}})
	p.dial = func(ctx context.Context, peer route.Peer, _ uint16) (net.Conn, error) {
		switch peer.Key {
		case "hangs":
			<-ctx.Done()
			return nil, ctx.Err()
		case "refuses":
			return nil, syscall.ECONNREFUSED
		case "leaves":
			return nil, mesh.ErrLeaving
		case "distant":
			time.Sleep(2 * headStart)
		}
		conn, _ := net.Pipe()
		return conn, nil
	}
	p.start()
	t.Cleanup(p.Close)
	return p, func(peers map[string]route.Standing) {
		w := &route.Wiring{Peers: map[string]route.Peer{}, Names: []route.Name{{Name: "db"}}}
		for key, standing := range peers {
			w.Peers[key] = route.Peer{HostID: "h", Key: key, Standing: standing}
			w.Names[0].Peers = append(w.Names[0].Peers, key)
		}
		assert.NoError(t, dir.WriteWiring(w))
	}
}

func timed(p *Proxy) (outcome string, took time.Duration) {
	began := time.Now()
	_, outcome, err := p.connect(destination{name: "db", port: 5432})
	if err != nil {
		outcome = err.Error()
	}
	return outcome, time.Since(began)
}

func TestHowLongAClientWaits(t *testing.T) {
	t.Parallel()
	type peers = map[string]route.Standing
	const soon = 4 * successorPoll
	for name, c := range map[string]struct {
		now, soon peers
		want      string
		took      time.Duration
	}{
		"nobody":                {want: errNowhere.Error()},
		"a refusal":             {now: peers{"refuses": route.Healthy}, want: "refuses on host h: connection refused"},
		"a refusal and another": {now: peers{"refuses": route.Healthy, "ok": route.Unready}, want: "ok"},
		"a hang and another":    {now: peers{"hangs": route.Healthy, "ok": route.Silent}, want: "ok", took: headStart},
		"a hang and an unready": {now: peers{"hangs": route.Healthy, "ok": route.Unready}, want: "ok", took: unreadyWait},
		"healthy but far away":  {now: peers{"distant": route.Healthy, "ok": route.Unready}, want: "distant", took: 2 * headStart},
		"only a hang":           {now: peers{"hangs": route.Healthy}, want: "hangs on host h: context deadline exceeded", took: dialTimeout},
		"a hang, then a move":   {now: peers{"hangs": route.Healthy}, soon: peers{"ok": route.Healthy}, want: "ok", took: dialTimeout},
		"no successor":          {now: peers{"ok": route.Leaving}, want: "every instance that could take it is stopping", took: successorWait},
		"a successor":           {now: peers{"old": route.Leaving}, soon: peers{"ok": route.Unready}, want: "ok", took: soon},
		"a gateway knows first": {now: peers{"leaves": route.Healthy}, soon: peers{"ok": route.Healthy}, want: "ok", took: soon},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, wire := scripted(t)
				if wire(c.now); c.soon != nil {
					time.AfterFunc(soon-time.Millisecond, func() { wire(c.soon) })
				}
				got, took := timed(p)
				assert.Equal(t, c.want, got)
				assert.Equal(t, c.took, took)
			})
		})
	}
}

func TestAPeerThatHungIsShunnedForAWhile(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		p, wire := scripted(t)
		wire(map[string]route.Standing{"hangs": route.Healthy, "ok": route.Healthy})
		for range 2 {
			var waited time.Duration
			for range 10 {
				got, took := timed(p)
				assert.Equal(t, "ok", got)
				waited += took
			}
			assert.Equal(t, headStart, waited)
			time.Sleep(shunTime + pollInterval)
		}
	})
}
