package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

const (
	// Polls start quick, for a small change, and slow down for a long one.
	firstPollPause = 100 * time.Millisecond
	lastPollPause  = time.Second
	// outagePatience is how long a wait goes on without a current answer from any master.
	outagePatience = 5 * time.Minute
)

var errStale = domain.Errorf(domain.Unavailable, "the masters have only the last known state")

// fresh makes a read, and refuses an answer that is only the last known state, be it a refusal itself.
func fresh[T any](s *session, read func() (T, error)) (T, error) {
	before := s.staleReads.Load()
	value, err := read()
	if s.staleReads.Load() != before {
		err = errStale
	}
	return value, err
}

// poll calls look until it is done, through any outage of the masters that ends in time.
// If it gives up, it adds carriesOn to the cause.
func (s *session) poll(carriesOn string, look func() (done bool, err error)) error {
	var silentSince time.Time
	for pause := firstPollPause; ; pause = min(pause*5/4, lastPollPause) {
		done, err := look()
		switch {
		case done:
			return err
		case s.ctx.Err() != nil:
			return fmt.Errorf("interrupted, but %s", carriesOn)
		case err == nil:
			silentSince = time.Time{}
		case domain.KindOf(err) != domain.Unavailable && domain.KindOf(err) != domain.Uncertain:
			return fmt.Errorf("stopped waiting: %w", err)
		case silentSince.IsZero():
			silentSince = time.Now()
			s.notef("Still waiting, although %v", err)
		case time.Since(silentSince) > outagePatience:
			return fmt.Errorf("%w\nGave up waiting after %s of that, but %s", err, age(outagePatience), carriesOn)
		}
		select {
		case <-s.ctx.Done():
			return fmt.Errorf("interrupted, but %s", carriesOn)
		case <-time.After(pause):
		}
	}
}

// shownLines are those that were true at the last look.
type shownLines map[string]bool

// show prints those lines that are new.
func (p *shownLines) show(s *session, lines []string) {
	now := shownLines{}
	for _, line := range lines {
		if !(*p)[line] && !now[line] {
			s.notef("%s", escape(line))
		}
		now[line] = true
	}
	*p = now
}

// watch follows one revision of one application.
type watch struct {
	id, path string
	number   int
	last     api.Rollout
	shown    shownLines
	ended    bool
}

// awaitRollouts waits until every revision has gone as far as it goes by itself, and fails if any of them did.
func (s *session) awaitRollouts(watches []*watch) error {
	if len(watches) == 0 {
		return nil
	}
	var failures []error
	giveUp := time.Now().Add(domain.UpdatePolicy{}.Deadline())
	err := s.poll("the update carries on. Follow it with: serviced history "+shellWord(watches[0].path), func() (bool, error) {
		done := true
		for _, w := range watches {
			if w.ended {
				continue
			}
			rollout, err := fresh(s, func() (api.Rollout, error) { return s.cluster.Rollout(s.ctx, w.id, w.number) })
			if err != nil {
				return false, err
			}
			// No leader judges a stored revision, such as a deploy's, so its instances get the default deadline here.
			starting := rollout.State == api.RolloutStored && len(shortServices(rollout)) > 0 && time.Now().Before(giveUp)
			w.last, w.ended = rollout, rollout.State != api.RolloutRolling && !starting
			w.shown.show(s, progressLines(rollout))
			if w.ended {
				failures = append(failures, s.conclude(w))
			}
			done = done && w.ended
		}
		return done, nil
	})
	return errors.Join(append(failures, err)...)
}

func progressLines(r api.Rollout) []string {
	var lines []string
	for _, p := range r.Services {
		line := fmt.Sprintf("%s: %d/%d updated, %d healthy", p.Path, p.Updated, p.Wanted, p.Healthy)
		if p.Idle {
			line = p.Path + ": idle, until a job asks for workers"
		} else if p.Message != "" {
			line += "; " + p.Message
		}
		lines = append(lines, line)
	}
	return lines
}

func (s *session) conclude(w *watch) error {
	var undo api.Rollout
	if w.last.RevertedBy > 0 {
		undo, _ = s.cluster.Rollout(s.ctx, w.id, w.last.RevertedBy) // the verdict stands without it
	}
	success, err := verdict(w.path, w.last, undo.Cause)
	if err == nil {
		s.notef("%s", success)
	}
	return err
}

func shortServices(r api.Rollout) (paths []string) {
	for _, p := range r.Services {
		if p.Healthy < p.Wanted {
			paths = append(paths, p.Path)
		}
	}
	return paths
}

// verdict words how a revision ended. Undo is the cause of the revision that reverted it, which names the one restored.
func verdict(path string, r api.Rollout, undo string) (success string, failure error) {
	subject, app := fmt.Sprintf("%s: revision %d", path, r.Number), shellWord(path)
	short := shortServices(r)
	anyHealthy := slices.ContainsFunc(r.Services, func(p api.Progress) bool { return p.Healthy > 0 || p.Idle })
	var headline, next string
	switch {
	case r.State == api.RolloutCanary:
		return fmt.Sprintf("%s has healthy canaries. Update the rest with: serviced promote %s\n"+
			"Or go back with: serviced revert %[2]s", subject, app), nil
	case r.State == api.RolloutHealthy && len(short) > 0:
		headline, next = "became healthy, but "+strings.Join(short, ", ")+" has too few healthy instances now", "See why with: serviced service status "+app
	case r.State == api.RolloutHealthy && r.Message != "":
		return fmt.Sprintf("%s is healthy. Note that %s.", subject, r.Message), nil
	case r.State == api.RolloutHealthy, r.State == api.RolloutStored && r.Current && len(short) == 0 && r.Message == "" && anyHealthy:
		return subject + " is healthy.", nil
	case r.State == api.RolloutStored && r.Current && len(short) == 0:
		headline, next = "is stored but untested, as what it changes is not running", "Start it with: serviced service start "+app
	case r.State == api.RolloutStored && r.Current:
		headline, next = "has too few healthy instances of "+strings.Join(short, ", "), "See why with: serviced service status "+app
	case r.State == api.RolloutStored:
		headline, next = "was not rolled out, and a later one has replaced it", "See what came after it with: serviced history "+app
	case r.State == api.RolloutSuperseded:
		headline, next = "was superseded before it became healthy", "See what came after it with: serviced history "+app
	case r.State == api.RolloutReverted:
		headline, next = "failed", fmt.Sprintf("It was reverted by revision %d", r.RevertedBy)
		if undo != "" {
			next += " (" + undo + ")"
		}
		next += "."
	case r.State == api.RolloutFailed:
		headline, next = "failed", "It was left as it stood. Apply a correction, or see what to revert to with: serviced history "+app
	default:
		headline, next = "is "+string(r.State), "This program does not know that state: use the masters' version of it."
	}
	if r.Message != "" {
		headline += ": " + r.Message
	}
	if output := lastOutput(r); output != "" {
		headline += "\n" + output
	}
	return "", fmt.Errorf("%s %s\n%s", subject, headline, next)
}

func lastOutput(r api.Rollout) string {
	output := strings.TrimRight(strings.ReplaceAll(r.Output, "\r\n", "\n"), "\n")
	if output == "" {
		return ""
	}
	return "The last output of " + r.FailedInstance + ":\n  | " + strings.ReplaceAll(output, "\n", "\n  | ")
}
