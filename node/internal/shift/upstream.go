package shift

import (
	"context"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/rpc"
)

const (
	// pace is the least time between rounds of reports, each of which is a write to the coordinator.
	pace = 100 * time.Millisecond
	// longestPause caps the back-off while no master answers.
	longestPause = 2 * time.Second
	// quietOutage is how long calls may fail before that is worth a message.
	quietOutage = 10 * time.Second
	// callTimeout is for an agent that is frozen. It leaves a live one the time to try several masters.
	callTimeout = 90 * time.Second
	maxSending  = 8
)

// outage is a row of failed calls.
type outage struct {
	since   time.Time
	pause   time.Duration
	problem string // set once it has lasted
}

// rest notes how a call went, and waits until the next may be made. It reports whether the shift lasts.
func (s *Shift) rest(o *outage, what string, err error) bool {
	if s.ctx.Err() != nil {
		return false
	}
	s.mu.Lock()
	before := o.problem
	switch {
	case err == nil:
		*o = outage{}
	case o.since.IsZero():
		o.since = time.Now()
	case o.problem == "" && time.Since(o.since) >= quietOutage:
		o.problem = "cannot " + what + ", and keeps trying: " + err.Error()
		s.cfg.Note(o.problem)
	}
	if o.problem != before {
		s.cfg.Changed()
	}
	wait := pace
	if err != nil {
		o.pause = min(max(2*o.pause, pace), longestPause)
		wait = o.pause/2 + rand.N(o.pause)
	}
	s.mu.Unlock()
	return await.Pause(s.ctx, wait)
}

func (s *Shift) worker() domain.Worker { return domain.Worker{Run: s.cfg.Run} }

// followList keeps the book in step with the masters' list, for as long as the shift lasts.
func (s *Shift) followList() {
	for seen := ""; ; {
		ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
		list, err := s.cfg.Masters.Shares(ctx, rpc.SharesRequest{Worker: s.worker(), Seen: seen})
		cancel()
		if err == nil {
			seen = list.Tag
			s.edit(func(b *book) { b.follow(list.Shares) })
		}
		if !s.rest(&s.listing, "get the worker's shares", err) {
			return
		}
	}
}

// sendReports passes on what the worker says, for as long as the shift lasts.
func (s *Shift) sendReports() {
	for {
		select {
		case <-s.news:
		case <-s.ctx.Done():
			return
		}
		s.mu.Lock()
		reports := s.book.due()
		s.mu.Unlock()
		var round errgroup.Group
		round.SetLimit(maxSending)
		for _, report := range reports {
			round.Go(func() error { return s.send(report) })
		}
		err := round.Wait()
		if err != nil {
			s.news.Wake() // even if its share is withdrawn meanwhile, so that the outage ends
		}
		s.rest(&s.reporting, "report on the worker's shares", err)
	}
}

// send fails if the report is to be sent again.
func (s *Shift) send(report rpc.ShareReport) error {
	ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	report.Worker = s.worker()
	err := s.cfg.Masters.ReportShare(ctx, report)
	answer, settled := domain.KindOf(err), false
	s.edit(func(b *book) {
		settled = b.settle(report.Share, answer)
		s.overflowed = s.overflowed && b.queued > 0
	})
	if !settled {
		return err
	}
	if answer == domain.Invalid {
		s.cfg.Note("dropping metrics of the share " + report.Share + ", which a master refuses: " + err.Error())
	}
	return nil
}
