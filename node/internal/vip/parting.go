package vip

import (
	"context"
	"sync"
	"time"

	"serviced/internal/await"
)

// resumePatience keeps a gateway that hangs from holding up a move.
const resumePatience = 100 * time.Millisecond

// parting runs Quiesce and its resume beside the loop, which waits only so long for either.
type parting struct {
	quietBy, resumedBy time.Time
	quieted, done      chan struct{}
	unbound            func()
}

func beginParting(ip string, quiesce func(context.Context, string) func(), progress await.Signal) *parting {
	unbound := make(chan struct{})
	p := &parting{quietBy: time.Now().Add(QuiescePatience), quieted: make(chan struct{}), done: make(chan struct{})}
	p.unbound = sync.OnceFunc(func() {
		p.resumedBy = time.Now().Add(resumePatience)
		close(unbound)
	})
	go func() {
		ctx, cancel := context.WithDeadline(context.Background(), p.quietBy)
		defer cancel()
		var resume func()
		if quiesce != nil {
			resume = quiesce(ctx, ip)
		}
		close(p.quieted)
		progress.Wake()
		<-unbound
		if resume != nil {
			resume()
		}
		close(p.done)
		progress.Wake()
	}()
	return p
}

// quiet reports whether it is time to unbind.
func (p *parting) quiet() bool { return await.Closed(p.quieted) || time.Now().After(p.quietBy) }

// resumed is for when the address is unbound, and reports whether the parting is over.
func (p *parting) resumed() bool {
	p.unbound()
	return await.Closed(p.done) || time.Now().After(p.resumedBy)
}
