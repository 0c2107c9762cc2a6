package shift

import (
	"slices"

	"serviced/domain"
	"serviced/internal/clip"
	"serviced/internal/rpc"
	"serviced/internal/workerapi"
)

const (
	// maxQueuedBytes bounds the Metrics that wait for a master, as JSON. At one a second that is many minutes of them.
	maxQueuedBytes = 4 << 20
	// batchBytes is what one report takes of them, unless the first alone is larger.
	batchBytes = 256 << 10
	// maxRetired is how many shares are remembered once no master wants to hear of them.
	maxRetired = 1024
)

// book is all that is known of a worker's shares. It does no I/O, reads no clock and takes no lock.
type book struct {
	shares map[string]*share
	// orders are those of the shares that the worker has not finished.
	orders     []workerapi.Order
	lastNumber int
	retired    []string // oldest first
	queued     int      // the bytes in all queues
	// closing is set once the command is on its way out. It then gets no further share, and the leader hands those on.
	closing bool
}

type share struct {
	// started and stopped say which orders it has had.
	started, stopped bool
	finished         bool
	failure          string
	offset           float64 // as it was first listed
	// retired is set once its finish is stored, or it is no longer this worker's.
	retired bool

	stored int // the count of its Metrics that a master has
	queue  []queuedMetrics
	// sending is repeated as it is until it is answered, since a master may have stored it.
	sending *rpc.ShareReport
}

type queuedMetrics struct {
	domain.Metrics
	size int
}

// follow turns the master's list into orders.
func (b *book) follow(list []rpc.ListedShare) {
	listed := make(map[string]bool, len(list))
	for _, l := range list {
		listed[l.ID] = true
		switch known := b.shares[l.ID] != nil; {
		case known && l.Stop:
			b.stop(l.ID)
		case known:
		case l.Stop:
			b.shares[l.ID] = &share{finished: true}
		case !b.closing:
			b.shares[l.ID] = &share{started: true, offset: l.Offset}
			b.order(workerapi.Start, l.ShareOrder)
		}
	}
	var gone []string
	for id, s := range b.shares {
		if !s.retired && !listed[id] {
			gone = append(gone, id)
		}
	}
	slices.Sort(gone)
	for _, id := range gone {
		b.retire(id)
	}
}

func (b *book) order(what workerapi.OrderType, share domain.ShareOrder) {
	b.lastNumber++
	b.orders = append(b.orders, workerapi.Order{Number: b.lastNumber, Type: what, Share: share})
}

func (b *book) stop(id string) {
	if s := b.shares[id]; !s.stopped && !s.finished {
		s.stopped = true
		b.order(workerapi.Stop, domain.ShareOrder{ID: id})
	}
}

func (b *book) dropOrders(id string) {
	b.orders = slices.DeleteFunc(b.orders, func(o workerapi.Order) bool { return o.Share.ID == id })
}

// retire ends a share's dealings with the masters. A worker that is still at it is told to stop.
func (b *book) retire(id string) {
	s := b.shares[id]
	b.stop(id)
	b.dequeue(s, len(s.queue))
	s.retired, s.sending = true, nil
	if b.retired = append(b.retired, id); len(b.retired) > maxRetired {
		b.dropOrders(b.retired[0])
		delete(b.shares, b.retired[0])
		b.retired = b.retired[1:]
	}
}

func (b *book) dequeue(s *share, count int) {
	for _, m := range s.queue[:count] {
		b.queued -= m.size
	}
	s.queue = append([]queuedMetrics(nil), s.queue[count:]...)
}

// ordersAfter never returns nil, which a worker would read as null.
func (b *book) ordersAfter(number int) ([]workerapi.Order, error) {
	if number > b.lastNumber {
		return nil, domain.Errorf(domain.Invalid, "%s is %d, but the last order was %d: each run of a worker begins with 0", workerapi.AfterQuery, number, b.lastNumber)
	}
	first, _ := slices.BinarySearchFunc(b.orders, number+1, func(o workerapi.Order, n int) int { return o.Number - n })
	return append([]workerapi.Order{}, b.orders[first:]...), nil
}

func (b *book) started(id string) (*share, error) {
	if id == "" {
		return nil, domain.Errorf(domain.Invalid, "the request has no Share: give the ID from its start order")
	}
	if s := b.shares[id]; s != nil && s.started {
		return s, nil
	}
	return nil, domain.Errorf(domain.NotFound, "this worker was given no share %q", clip.Bytes(id, 100))
}

// measure queues Metrics of that size. It reports whether they were lost for want of room.
func (b *book) measure(id string, m domain.Metrics, size int) (overflowed bool, err error) {
	s, err := b.started(id)
	switch {
	case err != nil:
		return false, err
	case s.finished:
		return false, domain.Errorf(domain.Conflict, "the share %s is finished: send its metrics before its finish", id)
	case s.retired:
	case b.queued+size > maxQueuedBytes:
		return true, nil
	default:
		s.queue, b.queued = append(s.queue, queuedMetrics{Metrics: m, size: size}), b.queued+size
	}
	return false, nil
}

// finish may be repeated, and the first counts.
func (b *book) finish(id, failure string) error {
	s, err := b.started(id)
	if err == nil && !s.finished {
		s.finished, s.failure = true, clip.Bytes(failure, domain.MaxMessageBytes)
		b.dropOrders(id)
	}
	return err
}

func (s *share) hasNews() bool { return !s.retired && (s.finished || len(s.queue) > 0) }

// flushed reports whether the masters have all that the worker has said.
func (b *book) flushed() bool {
	for _, s := range b.shares {
		if s.hasNews() {
			return false
		}
	}
	return true
}

// due gives the next report of each share that has one. Each is to be settled, or else it is due again.
func (b *book) due() (reports []rpc.ShareReport) {
	for id, s := range b.shares {
		if !s.hasNews() {
			continue
		}
		if s.sending == nil {
			s.sending = s.nextReport(id)
		}
		reports = append(reports, *s.sending)
	}
	return reports
}

func (s *share) nextReport(id string) *rpc.ShareReport {
	report := &rpc.ShareReport{Share: id, Offset: s.offset, Before: s.stored}
	size := 0
	for i, m := range s.queue {
		if size += m.size; i > 0 && size > batchBytes {
			return report
		}
		report.Metrics = append(report.Metrics, m.Metrics)
	}
	report.Finished, report.Error = s.finished, s.failure
	return report
}

// settle takes in the answer to a share's report, and reports whether that is done with.
func (b *book) settle(id string, answer domain.Kind) bool {
	s := b.shares[id]
	switch {
	case s == nil || s.sending == nil: // it has left the list meanwhile
	case answer == domain.NotFound, answer == "" && s.sending.Finished:
		b.retire(id)
	case answer == "":
		s.stored += len(s.sending.Metrics)
		fallthrough
	case answer == domain.Invalid && len(s.sending.Metrics) > 0: // they must not hold up the rest, or the finish
		b.dequeue(s, len(s.sending.Metrics))
		s.sending = nil
	default:
		return false
	}
	return true
}
