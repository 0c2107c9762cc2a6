package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"serviced/domain"
	"serviced/internal/diskfile"
	"serviced/internal/rpc"
	"serviced/node/internal/instance"
)

const (
	// answerPatience is how long a supervisor may take to say how a pause that has been lifted went.
	answerPatience = 10 * time.Second
	// excusePatience is how long a failed Pause waits to learn what held an instance up.
	excusePatience = time.Second
)

// Pause returns once the order's instances, and any shell that can write to the application's volumes, keep still.
// Calls may overlap, so that a slow hook's lease can be extended. After a failure all are resumed. See rpc.Custodian.
func (r *Runner) Pause(ctx context.Context, order rpc.PauseOrder) error {
	if order.App == "" || order.Operation == "" || order.Lease <= 0 {
		return domain.Errorf(domain.Invalid, "a pause needs an application, an operation and a lease")
	}
	p, members, err := r.ledger.order(order)
	if err != nil {
		return err
	}
	waiting := slices.Clone(members)
	var failed *member
	err = poll(ctx, func() bool {
		waiting = slices.DeleteFunc(waiting, func(m *member) bool {
			still, fails := r.keepsStill(p, m)
			if fails {
				failed = m
			}
			return still
		})
		return len(waiting) == 0 || failed != nil || r.ledger.standing(p) != nil
	})
	if err == nil && len(waiting) == 0 {
		err = r.flush(ctx, order.App, members)
	}
	if err = cmp.Or(err, r.ledger.standing(p)); err == nil && failed == nil {
		return nil
	}
	if failed != nil {
		err = fmt.Errorf("%s could not be paused", failed.Name)
	}
	r.ledger.abort(p, err)
	if len(waiting) > 0 {
		err = excuse(ctx, p.id, cmp.Or(failed, waiting[0]), err)
	}
	return domain.Errorf(domain.Conflict, "%v", err)
}

func (r *Runner) keepsStill(p *pause, m *member) (still, fails bool) {
	answer, err := m.dir.ReadAnswer()
	switch {
	case err != nil, answer.ID != p.id:
	case answer.Problem != "":
		return false, true
	case answer.Still:
		r.ledger.obeyed(m, answer.Supervisor)
		return true, false
	}
	if heard, err := m.dir.Ring(); heard || err != nil {
		return false, false
	}
	// A supervisor that is yet to listen will find the order. The command of one that has died may linger for a moment.
	status, _ := m.dir.ReadStatus()
	return status.StartedAt.IsZero() || r.published.Load().report.Instances[m.id.key].IP == "", false
}

// excuse asks why an instance had not paused by the time that the pause was given up.
func excuse(ctx context.Context, id string, m *member, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), excusePatience)
	defer cancel()
	answer, _ := lastWord(ctx, id, m.dir)
	switch {
	case answer.ID != id:
		return fmt.Errorf("%s had not answered (%w): it may be under `docker pause`, still run Snapshot.Resume, or need a restart after an upgrade", m.Name, cause)
	case answer.Problem != "":
		return fmt.Errorf("%s: %s", m.Name, clip(answer.Problem))
	default:
		return fmt.Errorf("%s had not paused yet: %w", m.Name, cause)
	}
}

// Resume lifts a pause, and fails unless it held without a break. It does not wait for the hooks. See rpc.Custodian.
func (r *Runner) Resume(ctx context.Context, order rpc.Order) error {
	id, members, err := r.ledger.conclude(order)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	for _, m := range members {
		if problem := m.breach(ctx, id); problem != "" {
			return domain.Errorf(domain.Conflict, "the pause did not hold: %s: %s", m.Name, problem)
		}
	}
	return nil
}

// breach says why a member that has been let go cannot be taken to have kept still.
func (m *member) breach(ctx context.Context, id string) string {
	if m.supervisor == "" { // one that came later has started nothing, unless it says otherwise
		if answer, _ := m.dir.ReadAnswer(); answer.ID == id {
			return clip(answer.Problem)
		}
		return ""
	}
	switch answer, err := lastWord(ctx, id, m.dir); {
	case answer.ID == id && answer.Problem != "":
		return clip(answer.Problem)
	case err != nil:
		return "its supervisor does not answer"
	case answer.ID != id, answer.Supervisor != m.supervisor, !answer.Over:
		return "its supervisor died"
	default:
		return ""
	}
}

// lastWord waits until a supervisor has ended a pause, or cannot any more.
func lastWord(ctx context.Context, id string, dir instance.Dir) (answer instance.Answer, err error) {
	err = poll(ctx, func() bool {
		heard, _ := dir.Ring()
		var torn error
		answer, torn = dir.ReadAnswer()
		return !heard || torn == nil && answer.ID == id && answer.Over
	})
	return answer, err
}

// poll looks often at first, since most answers take a millisecond or two.
func poll(ctx context.Context, done func() bool) error {
	for began := time.Now(); !done(); {
		select {
		case <-ctx.Done():
			return fmt.Errorf("its time was up: %w", ctx.Err())
		case <-time.After(min(max(time.Since(began)/10, time.Millisecond), pausePoll)):
		}
	}
	return nil
}

// flush sends what the members wrote to a shared mount on to its server, where another host will read it.
func (r *Runner) flush(ctx context.Context, app string, members []*member) error {
	shared := map[string]domain.Copy{}
	for _, m := range members {
		for _, v := range m.Volumes {
			if v.Writes && v.Shared.Path != "" && r.cfg.Volumes != nil {
				shared[v.Shared.Path] = v.Copy
			}
		}
	}
	for mount, c := range shared {
		done := make(chan error, 1) // a mount whose server is away may never answer
		go func() {
			_, err := r.cfg.Volumes.Path(app, c)
			done <- errors.Join(err, diskfile.SyncFileSystem(mount))
		}()
		var err error
		select {
		case err = <-done:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return fmt.Errorf("flush the shared mount %s: %w", mount, err)
		}
	}
	return nil
}
