package gateway

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"serviced/node/internal/vip"
)

// quietPatience is how long requests have to end. The rest are reset in time for that to leave from an address that is still bound.
const quietPatience = vip.QuiescePatience - 100*time.Millisecond

// quieter keeps clients off the addresses that the host is about to let go of.
type quieter struct {
	quiesce func(ctx context.Context, ip string) (resume func())
	changed func()
	byIP    map[string]*quieting
}

type quieting struct {
	end  context.CancelFunc
	done atomic.Bool
}

func (q *quieter) set(ips []string) {
	next := map[string]*quieting{}
	for _, ip := range ips {
		if next[ip] = q.byIP[ip]; next[ip] == nil {
			next[ip] = q.begin(ip)
		}
	}
	for ip, old := range q.byIP {
		if next[ip] == nil {
			old.end()
		}
	}
	q.byIP = next
}

func (q *quieter) begin(ip string) *quieting {
	ctx, end := context.WithCancel(context.Background())
	one := &quieting{end: end}
	go func() {
		patience, cancel := context.WithTimeout(ctx, quietPatience)
		defer cancel()
		resume := q.quiesce(patience, ip)
		one.done.Store(true)
		q.changed()
		context.AfterFunc(ctx, resume)
	}()
	return one
}

func (q *quieter) done() (ips []string) {
	for ip, one := range q.byIP {
		if one.done.Load() {
			ips = append(ips, ip)
		}
	}
	slices.Sort(ips)
	return ips
}
