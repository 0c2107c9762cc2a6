package rpc_test

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/rpc"
)

// keeper is an agent whose Finish never ends.
type keeper struct{ rpc.Agent }

type endless struct{ rpc.Custodian }

func (keeper) Custodian() rpc.Custodian { return endless{} }

func (endless) Take(context.Context, rpc.Order) error { return nil }

func (endless) Begin(_ context.Context, order rpc.SaveOrder, _ rpc.Progress) error {
	return domain.Errorf(domain.NotFound, "%d indexes", len(order.Shelf.Indexes))
}

func (endless) Finish(ctx context.Context, _ rpc.Order, progress rpc.Progress) (*rpc.Saved, error) {
	progress(1, 2)
	<-ctx.Done()
	return &rpc.Saved{}, nil
}

// wire leads to a server until it is cut, or goes dead without a word.
type wire struct {
	address string
	dialed  atomic.Int32
	dead    atomic.Bool
	cut     func()
}

func (c cluster) serveKeeper() *wire {
	target, _ := serve(c.t, func(s *rpc.Server) { s.AddAgent(c.host, "h1", keeper{}) })
	listener := listen(c.t)
	ctx, cut := context.WithCancel(context.Background())
	w := &wire{address: listener.Addr().String(), cut: cut}
	var parts sync.WaitGroup
	c.t.Cleanup(func() { cut(); listener.Close(); parts.Wait() })
	parts.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			w.dialed.Add(1)
			far, err := net.Dial("tcp", target)
			if !assert.NoError(c.t, err) {
				return
			}
			context.AfterFunc(ctx, func() { near.Close(); far.Close() })
			parts.Go(func() { _, _ = io.Copy(far, near) })
			parts.Go(func() { _, _ = io.Copy(wireEnd{w, near}, far) })
		}
	})
	return w
}

type wireEnd struct {
	*wire
	to io.Writer
}

func (e wireEnd) Write(data []byte) (int, error) {
	if e.dead.Load() {
		return len(data), nil
	}
	return e.to.Write(data)
}

func TestOrdersComeOnlyFromMastersAndShareAConnection(t *testing.T) {
	c := newCluster(t)
	w, agents := c.serveKeeper(), rpc.NewAgents(c.master)
	for range 5 {
		require.NoError(t, agents.Custodian("h1", w.address).Take(t.Context(), rpc.Order{}))
	}
	var order rpc.SaveOrder
	order.Shelf.Indexes = slices.Repeat([]string{"indexes/0123456789abcdef0123456789abcdef"}, 10000)
	assert.Equal(t, domain.Errorf(domain.NotFound, "10000 indexes"), agents.Custodian("h1", w.address).Begin(t.Context(), order, nil))
	assert.EqualValues(t, 1, w.dialed.Load())

	err := rpc.NewAgents(c.host).Custodian("h1", w.address).Take(t.Context(), rpc.Order{})
	assert.Equal(t, domain.Unauthenticated, domain.KindOf(err))
	assert.Equal(t, domain.Unavailable, domain.KindOf(agents.Custodian("h2", w.address).Take(t.Context(), rpc.Order{})))
}

func TestALongCallFailsWithItsHost(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*wire){"cut": func(w *wire) { w.cut() }, "silent": func(w *wire) { w.dead.Store(true) }} {
		c := newCluster(t)
		w := c.serveKeeper()
		saved, err := rpc.NewAgents(c.master).Custodian("h1", w.address).Finish(t.Context(), rpc.Order{}, func(done, total int64) {
			assert.Equal(t, []int64{1, 2}, []int64{done, total})
			fault(w)
		})
		assert.Nil(t, saved, name)
		assert.Equal(t, domain.Unavailable, domain.KindOf(err), name)
		assert.ErrorContains(t, err, "its reply broke off", name)
	}
}
