//go:build !linux

package supervisor

import (
	"context"
	"errors"
)

// freezer needs /proc, to see that every thread has stopped.
type freezer struct{ spared int }

func (*freezer) freeze(context.Context) error {
	return errors.New("freezing a process needs Linux: give the service a Snapshot.Pause, or stop it for the snapshot")
}

func (*freezer) check() error { return nil }

func (*freezer) thaw() {}
