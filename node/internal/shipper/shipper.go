// Package shipper sends the lines in instances' journals to the masters.
//
// It keeps a hard link to each journal in a directory of its own. An instance is thus removed without waiting
// for anything, while its last lines stay until they are sent, and a journal with no other link is known to be complete.
package shipper

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/rpc"
)

const (
	pollInterval = 500 * time.Millisecond
	maxRetry     = 5 * time.Second
	// saveInterval is how much is sent again after a crash. The history keeps it once.
	saveInterval = 5 * time.Second
)

// Masters takes shipments.
type Masters interface {
	Ship(ctx context.Context, shipment rpc.Shipment) (*rpc.Receipt, error)
}

// Stats count lines since the agent started.
type Stats struct{ Sent, Dropped int64 }

// Shipper ships the journals of one host.
type Shipper struct {
	dir     string
	masters Masters
	log     *slog.Logger
	limits  limits
	hurry   await.Signal

	mu      sync.Mutex
	sources []*source // in the order of their turns

	// These are for Run, and then Close.
	abandoned rpc.Loss
	unsaved   bool

	sent, dropped atomic.Int64
}

// Open takes up the journals in dir where the last agent left them.
func Open(dir string, masters Masters, log *slog.Logger) (*Shipper, error) {
	s := &Shipper{dir: dir, masters: masters, log: log, limits: defaultLimits, hurry: await.NewSignal()}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("prepare the data directory: %w", err)
	}
	return s, s.recall()
}

// Stats may be called at any time.
func (s *Shipper) Stats() Stats { return Stats{Sent: s.sent.Load(), Dropped: s.dropped.Load()} }

// Hurry brings the next shipment forward, unless the last one failed. It never blocks.
func (s *Shipper) Hurry() { s.hurry.Wake() }

func (s *Shipper) list() []*source {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sources)
}

// Run ships until ctx ends.
func (s *Shipper) Run(ctx context.Context) {
	var retry time.Duration
	savedAt := time.Now()
	for {
		more, err := s.ship(ctx, false)
		if ctx.Err() != nil {
			return
		}
		wait, hurry := pollInterval, s.hurry
		switch {
		case err != nil:
			if retry == 0 {
				s.log.Warn("cannot send instances' lines to the history; the newest are kept meanwhile", "error", err)
			}
			retry = min(2*retry+pollInterval, maxRetry)
			wait, hurry = retry, nil
		case retry > 0:
			s.log.Info("instances' lines reach the history again")
			retry = 0
		}
		if more {
			wait = 0
		}
		if time.Since(savedAt) > saveInterval {
			s.save()
			savedAt = time.Now()
		}
		select {
		case <-time.After(wait):
		case <-hurry:
		case <-ctx.Done():
			return
		}
	}
}

// Close sends what it can before ctx ends, and leaves the rest to the next agent. Run must have returned.
func (s *Shipper) Close(ctx context.Context) {
	for more := true; more && ctx.Err() == nil; {
		more, _ = s.ship(ctx, true)
	}
	s.save()
	for _, src := range s.list() {
		_ = src.reader.Close() // it was only read
	}
}

// ship sends one shipment if there is anything to send, and reports whether another should follow at once.
func (s *Shipper) ship(ctx context.Context, last bool) (more bool, err error) {
	defer s.clearAway()
	b := pack(s.list(), time.Now(), last, s.log)
	b.shipment.Abandoned = s.abandoned
	var refused []string
	if len(b.shipment.Parcels) > 0 || s.abandoned.Lines > 0 {
		receipt, err := s.masters.Ship(ctx, b.shipment)
		switch {
		case domain.KindOf(err) == domain.Invalid:
			// It would be refused for ever, and hold up all that follows.
			s.log.Error("dropping lines that a master finds invalid", "lines", b.lines, "error", err)
			for _, parcel := range b.shipment.Parcels {
				refused = append(refused, parcel.Journal)
			}
		case err != nil:
			return false, err
		default:
			refused = receipt.Refused
		}
		s.abandoned, s.unsaved = rpc.Loss{}, true
	}
	for _, l := range b.loads {
		s.settle(l, slices.Contains(refused, l.source.id))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Those that found no room come first next time.
	s.sources = slices.Concat(s.sources[b.served:], s.sources[:b.served])
	return b.full, nil
}

func (s *Shipper) settle(l load, refused bool) {
	src, lines := l.source, int64(len(l.parcel.Lines))
	src.commit(l)
	s.unsaved = true
	s.dropped.Add(l.missed)
	if !refused {
		s.sent.Add(lines)
		return
	}
	s.dropped.Add(lines)
	if !src.refused {
		s.log.Warn("dropping the lines of an instance that the masters do not know on this host", "instance", src.Key)
	}
	src.refused = true
}

// clearAway deletes the journals of stopped instances once they are sent, and the oldest while too many wait.
func (s *Shipper) clearAway() {
	stopped := slices.DeleteFunc(s.list(), func(src *source) bool { return src.stoppedAt.IsZero() })
	slices.SortFunc(stopped, func(a, b *source) int { return b.stoppedAt.Compare(a.stoppedAt) })
	var count, size int64
	for _, src := range stopped {
		unsent, done := src.unsent()
		if !done {
			if count, size = count+1, size+src.size; count <= s.limits.stoppedJournals && size <= s.limits.stoppedBytes {
				continue
			}
			s.dropped.Add(unsent)
			s.abandoned = addLoss(s.abandoned, unsent+src.Lost.Lines, time.Now())
		}
		s.forget(src)
	}
}

func addLoss(loss rpc.Loss, lines int64, now time.Time) rpc.Loss {
	if loss.Lines == 0 && lines > 0 {
		loss.At = now.UTC()
	}
	loss.Lines += lines
	return loss
}
