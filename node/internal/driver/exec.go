package driver

import (
	"context"
	"io"
	"strings"
	"sync"

	"serviced/node/internal/instance"
)

// Executor is a Driver that can run operators' commands. It starts the process that takes an
// instance.Errand, and knows nothing of the command.
type Executor interface {
	// Enter starts one in a running instance. The Launch has no Spec and no Env.
	Enter(ctx context.Context, launch Launch) (*Link, error)
	// Open starts one in a new place, which List never shows, and completes the errand.
	Open(ctx context.Context, launch Launch, errand *instance.Errand) (*Link, error)
	// Discard removes whatever Open made for that key, but not its directory.
	Discard(ctx context.Context, key string) error
}

// Link leads to the process that runs an errand.
type Link struct {
	In io.WriteCloser
	// Out ends when the process does.
	Out io.Reader
	// Drop frees the link, and fails any read or write that is under way. It may be called again.
	Drop func()
	// Complaint is the process's own standard error.
	Complaint *FirstLine
}

// FirstLine is a writer that keeps the start of what it is given.
type FirstLine struct {
	mu   sync.Mutex
	text []byte
}

func (l *FirstLine) Write(p []byte) (int, error) {
	const limit = 400
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p[:min(len(p), limit-len(l.text))]...)
	return len(p), nil
}

func (l *FirstLine) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	line, _, _ := strings.Cut(string(l.text), "\n")
	return line
}
