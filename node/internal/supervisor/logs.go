package supervisor

import (
	"fmt"
	"os"
	"time"

	"serviced/domain"
	"serviced/node/internal/tail"
)

// followLogs copies the log files into the journal, until the result is called. That copies their last lines.
// It must come before the command's first start, to tell what the command writes from what was there.
func (p *program) followLogs(logs []domain.LogFiles) (stop func()) {
	if len(logs) == 0 || p.out.journal == nil {
		return func() {}
	}
	cfg := tail.Config{User: p.credential, Journal: p.out.journal, Note: p.out.note}
	for _, files := range logs {
		pattern, err := p.logPattern(files.Glob)
		if err != nil {
			p.out.note(fmt.Sprintf("cannot collect the log files: %v", err))
			return func() {}
		}
		cfg.Patterns = append(cfg.Patterns, pattern)
	}
	follower, stopping, done := tail.Open(cfg), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		defer follower.Close()
		for polls := time.Tick(tail.Interval); ; follower.Poll() {
			select {
			case <-polls:
			case <-stopping:
				return
			}
		}
	}()
	return func() {
		close(stopping)
		awaitBriefly(done)
	}
}

// logPattern places a glob as at places a path. A process's trees stay open for as long as the supervisor lives.
func (p *program) logPattern(glob string) (tail.Pattern, error) {
	pattern, top := tail.Pattern{Tree: containerTree{}, Top: "/", Glob: below(glob)}, p.workDir
	if !p.onHost {
		return pattern, nil
	}
	if m, rest := mountAbove(p.mounts, glob); m != nil && m.Name != "" {
		pattern.Top, pattern.Glob, top = m.ContainerPath, rest, m.Source
	}
	root, err := os.OpenRoot(top)
	pattern.Tree = root
	return pattern, err
}
