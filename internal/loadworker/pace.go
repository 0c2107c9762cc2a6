package loadworker

import (
	"context"
	"math"
	"sync/atomic"
	"time"
)

// schedule is a number of requests, evenly spaced over some seconds, with the first at once.
type schedule struct {
	total   int64
	seconds float64
}

func newSchedule(rate int, seconds float64) schedule {
	return schedule{total: int64(math.Round(float64(rate) * seconds)), seconds: seconds}
}

// covered is the seconds that so many of the requests stand for.
func (s schedule) covered(requests int64) float64 {
	if requests >= s.total {
		return s.seconds
	}
	return s.seconds * float64(requests) / float64(s.total)
}

func (s schedule) due(index int64) time.Duration {
	return time.Duration(s.covered(index) * float64(time.Second))
}

// dueBefore counts the requests whose time is before a moment.
func (s schedule) dueBefore(moment time.Duration) int64 {
	return int64(math.Ceil(min(max(moment.Seconds()/s.seconds, 0), 1) * float64(s.total)))
}

// pacer is a vegeta.Pacer that keeps to a schedule. It leaves out what is too late, which would otherwise come as one long burst.
type pacer struct {
	schedule
	lag     time.Duration
	ended   <-chan struct{}
	timer   *time.Timer
	skipped atomic.Int64
}

func newPacer(ctx context.Context, s schedule, lag time.Duration) *pacer {
	return &pacer{schedule: s, lag: lag, ended: ctx.Done(), timer: time.NewTimer(0)}
}

// Pace does the waiting itself, as the library's cannot be interrupted.
func (p *pacer) Pace(elapsed time.Duration, hits uint64) (wait time.Duration, stop bool) {
	next := max(int64(hits)+p.skipped.Load(), p.dueBefore(elapsed-p.lag))
	p.skipped.Store(next - int64(hits))
	if next >= p.total {
		return 0, true
	}
	if early := p.due(next) - elapsed; early > 0 {
		p.timer.Reset(early)
		select {
		case <-p.timer.C:
		case <-p.ended:
		}
	}
	select {
	case <-p.ended:
		return 0, true
	default:
		return 0, false
	}
}

// Rate is the requests a second.
func (p *pacer) Rate(time.Duration) float64 { return float64(p.total) / p.seconds }
