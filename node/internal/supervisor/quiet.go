package supervisor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"time"

	"serviced/internal/await"
	"serviced/node/internal/backoff"
	"serviced/node/internal/instance"
)

// quiet is the state of the pause for a snapshot, which unlike an operator's is not reported as a state.
type quiet struct {
	orders  <-chan instance.Quiet
	rung    await.Signal // the bell is for an operator's pause too
	answers *board[instance.Answer]
	order   instance.Quiet
	answer  instance.Answer

	holding bool
	begun   bool // the hook or the freeze has
	endedAt time.Duration
	freezer *freezer // nil unless it is frozen
	// cancel is set while the freeze or a hook is under way. The next waits for it.
	cancel context.CancelFunc

	restingSince time.Duration // 0 while the checks run
	retryAt      time.Duration // of Snapshot.Resume; 0 before its first try
	attempts     backoff.Counter
	failure      string
}

// openQuiet comes before anything is started: see instance.Quiet.
func openQuiet(dir instance.Dir, clock instance.Clock, out *output) (*quiet, error) {
	bell, err := dir.Listen()
	if err != nil {
		return nil, err
	}
	orders := make(chan instance.Quiet)
	last, _ := dir.ReadAnswer() // the first finds none
	q := &quiet{orders: orders, rung: await.NewSignal(), answers: openBoard(dir.WriteAnswer, out), answer: instance.Answer{Supervisor: rand.Text(), Owed: last.Owed}}
	q.answers.last = q.answer
	for range 3 { // a read may overlap a write
		if q.order, err = dir.ReadQuiet(clock); err == nil || errors.Is(err, fs.ErrNotExist) {
			break
		}
		time.Sleep(sweepInterval)
	}
	go func() {
		for rings := make([]byte, 64); ; {
			if _, err := bell.Read(rings); err != nil {
				return
			}
			q.rung.Wake()
			if order, err := dir.ReadQuiet(clock); err == nil { // a write that it overlaps brings another ring
				orders <- order
			}
		}
	}()
	return q, nil
}

// follow ends and begins pauses as the order and the time say.
func (q *quiet) follow(now time.Duration) {
	switch {
	case !q.holding:
	case q.order.ID != q.answer.ID, q.order.Deadline == 0:
		q.end(now, "")
	case now >= q.order.Deadline:
		q.end(now, "its pause lapsed")
	}
	if q.order.ID != q.answer.ID && now < q.order.Deadline && q.cancel == nil {
		q.answer = instance.Answer{ID: q.order.ID, Supervisor: q.answer.Supervisor, Owed: q.answer.Owed}
		q.holding, q.begun = true, false
	}
}

func (q *quiet) spoil(problem string) { q.answer.Problem = cmp.Or(q.answer.Problem, problem) }

func (q *quiet) end(now time.Duration, problem string) {
	q.spoil(problem)
	if q.cancel != nil {
		q.cancel()
	}
	if q.freezer != nil {
		if q.answer.Still && q.answer.Problem == "" {
			if err := q.freezer.check(); err != nil {
				q.spoil(err.Error())
			}
		}
		q.freezer.thaw()
	}
	q.holding, q.freezer, q.endedAt = false, nil, now
	q.answer.Over = q.cancel == nil // or else settle has the last word
}

// wait is how long nothing more will be due. Timers do not count the time that the machine slept.
func (q *quiet) wait(now time.Duration) time.Duration {
	switch {
	case q.holding:
		return min(q.order.Deadline-now, leaseInterval)
	case q.answer.Owed:
		return leaseInterval
	default:
		return idle
	}
}

// try runs work in the background, and sends its owner the function that takes in the result.
func (q *quiet) try(news chan<- func(), work func(context.Context) error, done func(error)) {
	ctx, cancel := context.WithCancel(context.Background())
	q.cancel = cancel
	go func() {
		err := work(ctx)
		cancel()
		news <- func() {
			q.cancel = nil
			done(err)
		}
	}()
}

// settle takes in the result of the hook or the freeze. Its failure says more than the lapse that may have caused it.
func (q *quiet) settle(err error) {
	if q.answer.Still, q.answer.Over = err == nil && q.holding, !q.holding; err != nil {
		q.answer.Problem = err.Error()
	}
}

func (q *quiet) freeze(news chan<- func(), spared int) {
	q.begun, q.freezer = true, &freezer{spared: spared}
	q.try(news, q.freezer.freeze, q.settle)
}
