package supervisor

import (
	"errors"
	"reflect"
	"time"

	"serviced/domain"
	"serviced/node/internal/instance"
)

// leaseInterval is how often the lease is read. Each reading also wakes the loop,
// whose timers do not count the time that the machine slept.
const leaseInterval = 250 * time.Millisecond

type leaseNews struct {
	deadline time.Duration
	err      error
}

// followLease reads the lease for as long as the process lives.
func followLease(dir instance.Dir, clock instance.Clock) <-chan leaseNews {
	news := make(chan leaseNews)
	go func() {
		for range time.Tick(leaseInterval) {
			deadline, err := dir.ReadLease(clock)
			news <- leaseNews{deadline: deadline, err: err}
		}
	}()
	return news
}

// lapse says why there is no lease.
func (l leaseNews) lapse() string {
	if errors.Is(l.err, instance.ErrOtherBoot) {
		return "its lease was timed on another boot or another kernel; a fenced service needs the engine on the agent's own kernel"
	}
	return "its lease ran out; it starts again once the agent can confirm the assignment with the coordinator"
}

// nextLife carries on the counts of the supervisor that came before, if there was one.
func nextLife(dir instance.Dir, once bool) instance.Status {
	last, _ := dir.ReadStatus() // the first finds none
	status := instance.Status{Life: last.Life + 1, State: domain.InstanceStarting, Runs: last.Runs, LastExit: last.LastExit, Crashes: last.Crashes}
	if !last.StartedAt.IsZero() {
		status.LastExit = &domain.Exit{Code: killedCode, At: time.Now().UTC()} // the command died with it
		status.Crashes = last.Crashes.After(time.Since(last.StartedAt))
	}
	if once {
		inheritOutcome(&status, last)
	}
	return status
}

// board publishes the newest status without making the loop wait for the disk.
type board[T any] struct {
	last    T
	pending chan T
	done    chan struct{}
}

func openBoard[T any](write func(T) error, out *output) *board[T] {
	b := &board[T]{pending: make(chan T, 1), done: make(chan struct{})}
	go b.publish(write, out)
	return b
}

func (b *board[T]) publish(write func(T) error, out *output) {
	defer close(b.done)
	var status T
	var retry <-chan time.Time
	for {
		select {
		case next, open := <-b.pending:
			if !open {
				return
			}
			status = next
		case <-retry:
		}
		failedBefore := retry != nil
		retry = nil
		if err := write(status); err != nil {
			retry = time.After(time.Second)
			if !failedBefore {
				out.note("cannot tell the agent how the command fares: " + err.Error())
			}
		}
	}
}

func (b *board[T]) post(status T) {
	if reflect.DeepEqual(status, b.last) {
		return
	}
	b.last = status
	select {
	case <-b.pending:
	default:
	}
	b.pending <- status
}

func (b *board[T]) close() {
	close(b.pending)
	awaitBriefly(b.done)
}

// awaitBriefly gives a last write its time, but lets nothing hold up the exit.
func awaitBriefly(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}
