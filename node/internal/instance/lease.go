package instance

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// Clock tells the time since boot, which counts through sleep and which nobody can set.
// An agent and the containers on its kernel read the same value.
type Clock struct {
	boot string
	now  func() time.Duration // nil for the kernel's
}

// ClockOf returns the clock of a boot that is not this kernel's.
func ClockOf(boot string, now func() time.Duration) Clock { return Clock{boot: boot, now: now} }

// NewClock returns the clock of this boot.
func NewClock() (Clock, error) {
	boot, err := bootID()
	if err != nil {
		return Clock{}, fmt.Errorf("identify this boot: %w", err)
	}
	return Clock{boot: boot}, nil
}

// Now is the time since boot.
func (c Clock) Now() time.Duration {
	if c.now != nil {
		return c.now()
	}
	var now unix.Timespec
	if err := unix.ClockGettime(bootClock, &now); err != nil {
		panic(fmt.Sprintf("read the boot clock: %v", err)) // no kernel that Go runs on lacks it
	}
	return time.Duration(now.Nano())
}

type lease struct {
	Boot     string
	Deadline time.Duration
}

// ErrOtherBoot marks a lease that was timed on another clock, and so is void.
var ErrOtherBoot = errors.New("the lease is from another boot")

// WriteLease lets a fenced instance run until deadline on clock.
func (d Dir) WriteLease(clock Clock, deadline time.Duration) error {
	return writeLine(d.leaseFile(), lease{Boot: clock.boot, Deadline: deadline})
}

// ReadLease returns the deadline on clock. With an error it is 0, which has always passed.
func (d Dir) ReadLease(clock Clock) (time.Duration, error) {
	var stored lease
	if err := readLine(d.leaseFile(), &stored); err != nil {
		return 0, err
	}
	if stored.Boot != clock.boot {
		return 0, ErrOtherBoot
	}
	return stored.Deadline, nil
}

// WindDown is when a command is asked to stop, so that it has time to before its lease lapses.
// Nothing is started after it.
func WindDown(deadline, lease time.Duration) time.Duration {
	return deadline - min(lease/4, StopGrace)
}
