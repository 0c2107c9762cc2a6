package gateway

import (
	"context"
	"slices"
	"sync/atomic"
)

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
		resume := q.quiesce(ctx, ip)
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
