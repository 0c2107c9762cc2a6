package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"serviced/domain"
)

// send gets the request answered by some master, and turns a refusal into an error.
func (c *Client) send(ctx context.Context, req *request) (*reply, error) {
	if slices.Contains(req.path, "") {
		return nil, domain.Errorf(domain.Invalid, "an empty name or ID names nothing under %s", req.path[0])
	}
	answer, err := c.failOver(ctx, req)
	if err != nil {
		return nil, err
	}
	if answer.stale != "" && c.onStale != nil {
		c.onStale(answer.stale)
	}
	return answer, answer.refusal
}

// failOver greets the masters before each request, kept connection or not. That costs a round trip,
// but a change sent to a master that had already died or frozen could not safely be sent to another.
func (c *Client) failOver(ctx context.Context, req *request) (*reply, error) {
	failed := map[string]error{}
	untried := func() []string {
		return slices.DeleteFunc(c.inOrder(), func(master string) bool { return failed[master] != nil })
	}
	for {
		master, _, alive := race(ctx, untried(), c.patience.stagger, failed, func(ctx context.Context, master string) (struct{}, error) {
			return struct{}{}, c.greet(ctx, master)
		})
		if !alive {
			return nil, unanswered(ctx, c.masters, failed)
		}
		answer, sent, err := c.exchange(ctx, master, req)
		switch {
		case err != nil && sent && req.changes():
			return nil, uncertain(master, err)
		case err != nil:
			failed[master] = err
		case domain.KindOf(answer.refusal) == domain.Unavailable:
			failed[master] = answer.refusal
		case answer.stale != "" && !req.changes() && !req.stream:
			failed[master] = errStale
			c.prefer(master)
			return c.secondOpinion(ctx, untried(), req, answer), nil
		default:
			c.prefer(master)
			return answer, nil
		}
	}
}

var errStale = errors.New("its answer is not current")

// secondOpinion looks for a current answer to a read. It asks all at once, because during an
// outage of ZooKeeper each master takes a while to give up on catching up.
func (c *Client) secondOpinion(ctx context.Context, masters []string, req *request, stale *reply) *reply {
	ctx, cancel := context.WithTimeout(ctx, c.patience.second)
	defer cancel()
	master, current, found := race(ctx, masters, 0, map[string]error{}, func(ctx context.Context, master string) (*reply, error) {
		answer, _, err := c.exchange(ctx, master, req)
		if err == nil && (answer.stale != "" || domain.KindOf(answer.refusal) == domain.Unavailable) {
			err = errStale
		}
		return answer, err
	})
	if !found {
		return stale
	}
	c.prefer(master)
	return current
}

// race tries the masters in order, and returns the first success. Each starts when an earlier one fails,
// or when the one before has had its head start. Failures are added to failed; tries cut short by a success are not.
func race[T any](ctx context.Context, masters []string, stagger time.Duration, failed map[string]error,
	try func(context.Context, string) (T, error),
) (winner string, value T, won bool) {
	type outcome struct {
		master string
		value  T
		err    error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan outcome, len(masters))
	for running := 0; running > 0 || len(masters) > 0; {
		var next <-chan time.Time
		if len(masters) > 0 {
			go func(master string) {
				value, err := try(ctx, master)
				outcomes <- outcome{master, value, err}
			}(masters[0])
			masters, running, next = masters[1:], running+1, time.After(stagger)
		}
		select {
		case done := <-outcomes:
			if done.err == nil {
				return done.master, done.value, true
			}
			failed[done.master] = done.err
			running--
		case <-next:
		}
	}
	return "", value, false
}
