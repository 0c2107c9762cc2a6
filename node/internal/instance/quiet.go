package instance

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Quiet is the agent's order to keep still for a snapshot.
//
// The agent writes it and then rings the bell. A supervisor listens to the bell and then reads it, before
// it starts anything. So one that does not hear the bell runs nothing, and will find the order.
type Quiet struct {
	// ID tells one pause from the next.
	ID string
	// Freeze asks for SIGSTOP, in place of Snapshot.Pause.
	Freeze bool `json:",omitempty"`
	// Deadline is when the pause lapses, on the boot clock. It is 0 once the pause is lifted.
	Deadline time.Duration `json:",omitempty"`
	// Operation and Attempt tell the next agent which snapshot its predecessor's death has spoilt.
	Operation string `json:",omitempty"`
	Attempt   int64  `json:",omitempty"`
}

// Answer is what a supervisor has made of a Quiet.
type Answer struct {
	ID string
	// Supervisor differs for each one that the instance has had.
	Supervisor string
	// Still is set once the pause has taken hold, and Over once it has ended.
	Still, Over bool `json:",omitempty"`
	// Problem says why it did not take hold, or did not last.
	Problem string `json:",omitempty"`
	// Owed means that Snapshot.Resume has yet to succeed. The next supervisor takes that over.
	Owed bool `json:",omitempty"`
}

type storedQuiet struct {
	Quiet
	Boot string
}

func (d Dir) quietFile() string { return filepath.Join(d.Control(), "quiet") }

// bellFile is a named pipe. Unlike a signal it needs no engine, and shows whether anyone listens.
func (d Dir) bellFile() string { return filepath.Join(d.Control(), "bell") }

// AnswerFile is mounted like the status.
func (d Dir) AnswerFile() string { return d.Join("answer") }

// WriteQuiet replaces the order. It takes effect with the next Ring.
func (d Dir) WriteQuiet(clock Clock, order Quiet) error {
	return writeLine(d.quietFile(), storedQuiet{Quiet: order, Boot: clock.boot})
}

// ReadQuiet returns the last order. One from another boot counts as lifted.
func (d Dir) ReadQuiet(clock Clock) (Quiet, error) {
	var stored storedQuiet
	err := readLine(d.quietFile(), &stored)
	if stored.Boot != clock.boot {
		stored.Deadline = 0
	}
	return stored.Quiet, err
}

// WriteAnswer replaces the answer.
func (d Dir) WriteAnswer(answer Answer) error { return writeLine(d.AnswerFile(), answer) }

// ReadAnswer returns the answer, if there is a whole one.
func (d Dir) ReadAnswer() (answer Answer, err error) {
	err = readLine(d.AnswerFile(), &answer)
	return answer, err
}

// Ring has the supervisor read the order and PauseAsked, and reports whether one listens.
func (d Dir) Ring() (heard bool, err error) {
	fd, err := syscall.Open(d.bellFile(), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if errors.Is(err, syscall.ENXIO) || errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, &fs.PathError{Op: "open", Path: d.bellFile(), Err: err}
	}
	_, _ = syscall.Write(fd, []byte{0}) // a full pipe has been rung enough
	return true, syscall.Close(fd)
}

// Listen opens the bell, which yields a byte for each Ring.
func (d Dir) Listen() (*os.File, error) { return os.OpenFile(d.bellFile(), os.O_RDWR, 0) }
