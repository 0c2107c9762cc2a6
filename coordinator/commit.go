package coordinator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"serviced/internal/await"
)

// retryPause keeps a loop that is settling a doubt from spinning on a failure that repeats at once.
const retryPause = 50 * time.Millisecond

// voidMark is the data of a receipt that was taken so that its commit can never be applied.
const voidMark = "\x00void"

// awaitLink waits until the session's link is up. It fails with ErrSessionEnded, or with ErrUnavailable when ctx ends.
func awaitLink(ctx context.Context, s Session) error {
	for {
		link, changed := s.Link()
		if await.Closed(s.Done()) {
			return ErrSessionEnded
		}
		if link.Up {
			return nil
		}
		select {
		case <-changed:
		case <-s.Done():
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
		}
	}
}

// Batches splits ops, in order, into commits that each leave reserve bytes unused.
// An operation that fits in no batch gets one to itself.
func Batches(ops []Op, reserve int) [][]Op {
	var batches [][]Op
	start, size := 0, 0
	for i, op := range ops {
		if i > start && size+op.Size() > MaxCommitBytes-reserve {
			batches = append(batches, slices.Clip(ops[start:i]))
			start, size = i, 0
		}
		size += op.Size()
	}
	if start < len(ops) {
		batches = append(batches, slices.Clip(ops[start:]))
	}
	return batches
}

// CommitOnce applies ops exactly once or not at all, and says which, even if replies are lost and
// sessions end. It fails with ErrUncertain only if ctx ends while the outcome is in doubt.
//
// The receipt creates a persistent node that the caller can read, under a name used for this call alone.
// Removing it is up to the caller. After a lost reply it must stay until the sessions used have expired,
// since it is what refuses an attempt still on its way. A refused commit can leave it too.
func CommitOnce(ctx context.Context, session func(context.Context) (Session, error), receipt Op, ops ...Op) error {
	if receipt.Kind != OpCreate || receipt.Ephemeral {
		return fmt.Errorf("%w: the receipt %s must create a persistent node", ErrInvalid, receipt.Path)
	}
	s, err := session(ctx)
	if err != nil {
		return err
	}
	// The receipt goes first, so that its existence is what refuses a second attempt.
	c := doubtfulCommit{ops: slices.Concat([]Op{receipt}, ops)}
	err = s.Commit(ctx, c.ops...)
	if !errors.Is(err, ErrUncertain) {
		return withoutFirstOp(err)
	}
	for await.Pause(ctx, retryPause) {
		if s, err = session(ctx); err != nil {
			continue
		}
		if err = awaitLink(ctx, s); err != nil {
			continue
		}
		if err = c.resolve(ctx, s); !Unanswered(err) {
			return withoutFirstOp(err)
		}
	}
	// The last failure is only quoted: wrapping it would claim that nothing was applied.
	return fmt.Errorf("%w, and the outcome is still unknown (%s): %w", ErrUncertain, err.Error(), ctx.Err())
}

// doubtfulCommit is a commit, led by its receipt, that was sent and never answered.
type doubtfulCommit struct {
	ops     []Op
	refusal error // why a later attempt was refused
}

// resolve returns the commit's outcome, or why it is still unknown.
func (c *doubtfulCommit) resolve(ctx context.Context, s Session) error {
	if c.refusal == nil {
		err := s.Commit(ctx, c.ops...)
		switch index := refusedAt(err); {
		case index == 0 && errors.Is(err, ErrExists):
			return nil
		case index <= 0:
			return err
		}
		c.refusal = err
	}
	// An attempt from an earlier session may still be on its way, and meet a tree that accepts it.
	void := c.ops[0]
	void.Data = []byte(voidMark)
	err := s.Commit(ctx, void)
	if errors.Is(err, ErrExists) {
		var receipt Node
		if receipt, err = s.Get(ctx, void.Path, nil); err == nil && !bytes.Equal(receipt.Data, void.Data) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	return c.refusal
}

// refusedAt is the index of the operation that err blames, or -1.
func refusedAt(err error) int {
	if refusal, ok := errors.AsType[*OpError](err); ok {
		return refusal.Index
	}
	return -1
}

// withoutFirstOp restates the error of a commit for a caller who did not supply its first operation.
func withoutFirstOp(err error) error {
	refusal, ok := errors.AsType[*OpError](err)
	switch {
	case !ok:
		return err
	case refusal.Index == 0:
		return fmt.Errorf("%s: %w", refusal.Path, refusal.Err)
	}
	return &OpError{Index: refusal.Index - 1, Path: refusal.Path, Err: refusal.Err}
}

// Unanswered reports whether an error is the coordinator's absence rather than its answer.
func Unanswered(err error) bool {
	return errors.Is(err, ErrUncertain) || errors.Is(err, ErrUnavailable) || errors.Is(err, ErrSessionEnded)
}
