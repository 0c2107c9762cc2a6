package coordinator

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"serviced/internal/await"
)

// FenceBytes is the room that Term.Commit needs in a commit.
const FenceBytes = MaxPathBytes + 64

// Why a contender may not lead.
var (
	ErrHeld    = errors.New("another leader holds the seat")
	ErrDeposed = errors.New("the leader's term is over")
)

// Election is a seat that one session holds at a time. Contenders watch Path, and claim it when it goes.
type Election struct {
	// Path is the seat: an ephemeral node with the holder's data.
	Path string
	// TermDir gets a uniquely named node for each term, which is what fences its writes: a check
	// cannot tell the seat from a later node at the same path. Elections may share it.
	TermDir string
	// Grants apply to both nodes. Contenders need Read among them, and Read and Manage on TermDir.
	Grants []Grant
}

// Claim tries once to take the seat, and fails with ErrHeld if it is taken. After any failure the
// seat is not left held: a claim that wins after ctx has ended is resigned.
func (e Election) Claim(ctx context.Context, s Session, data []byte) (*Term, error) {
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("claim %s: %w: %w", e.Path, ErrUnavailable, err)
	}
	t := &Term{
		election: e,
		session:  s,
		node:     path.Join(e.TermDir, e.termPrefix()+rand.Text()),
		done:     make(chan struct{}),
		vacated:  make(chan struct{}),
	}
	t.end = sync.OnceFunc(func() { close(t.done) })
	claimed := make(chan error, 1)
	go t.hold(context.WithoutCancel(ctx), slices.Clone(data), claimed)
	select {
	case err := <-claimed:
		if err != nil {
			return nil, fmt.Errorf("claim %s: %w", e.Path, err)
		}
		return t, nil
	case <-ctx.Done():
		t.end()
		return nil, fmt.Errorf("claim %s: %w: %w", e.Path, ErrUnavailable, ctx.Err())
	}
}

func (e Election) termPrefix() string {
	sum := sha256.Sum256([]byte(e.Path))
	return fmt.Sprintf("%x-", sum[:8])
}

// terms lists the paths of this election's term nodes.
func (e Election) terms(ctx context.Context, s Session) ([]string, error) {
	names, err := s.Children(ctx, e.TermDir, nil)
	prefix := e.termPrefix()
	var terms []string
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			terms = append(terms, path.Join(e.TermDir, name))
		}
	}
	return terms, err
}

// Term is one holder's time in a seat. It is safe for concurrent use.
type Term struct {
	election Election
	session  Session
	node     string

	end       func()
	done      chan struct{}
	vacated   chan struct{}
	vacateErr error // set before vacated closes
}

// Commit is Session.Commit, except that once the term is over it applies nothing and fails with ErrDeposed.
func (t *Term) Commit(ctx context.Context, ops ...Op) error {
	if await.Closed(t.done) {
		return ErrDeposed
	}
	err := t.session.Commit(ctx, slices.Concat([]Op{Check(t.node, AnyVersion)}, ops)...)
	switch {
	case errors.Is(err, ErrSessionEnded):
		t.end()
		return fmt.Errorf("%w: %w", ErrDeposed, err)
	case refusedAt(err) == 0 && errors.Is(err, ErrNoNode):
		t.end()
		return ErrDeposed
	}
	return withoutFirstOp(err)
}

// Resign ends the term and waits until the seat is free or the session has ended. If ctx ends
// first it fails with ErrUnavailable, and the seat is still freed as soon as it can be.
func (t *Term) Resign(ctx context.Context) error {
	t.end()
	select {
	case <-t.vacated:
	case <-ctx.Done():
	}
	if !await.Closed(t.vacated) {
		return fmt.Errorf("resign %s: %w: %w", t.election.Path, ErrUnavailable, ctx.Err())
	}
	return t.vacateErr
}

// Done closes when the holder resigns, its session ends, or a commit finds it deposed.
// A holder that is cut off learns late, so only Commit proves that the term lasts.
func (t *Term) Done() <-chan struct{} { return t.done }

// hold is the whole life of a term. It outlives any caller's context, since a doubt must be
// settled before the seat can be given back; the session's end bounds it.
func (t *Term) hold(ctx context.Context, data []byte, claimed chan<- error) {
	defer close(t.vacated)
	err := t.take(ctx, data)
	if errors.Is(err, ErrUncertain) {
		err = t.persist(ctx, func() error { return t.take(ctx, data) })
	}
	claimed <- err
	if err != nil {
		return
	}
	select {
	case <-t.session.Done():
		t.end()
	case <-t.done:
		err := t.persist(ctx, func() error { return t.vacate(ctx) })
		if err != nil && !errors.Is(err, ErrSessionEnded) {
			t.vacateErr = fmt.Errorf("resign %s: %w", t.election.Path, err)
		}
	}
}

// persist repeats an idempotent step until it is answered or the session ends.
func (t *Term) persist(ctx context.Context, step func() error) error {
	for {
		if err := awaitLink(ctx, t.session); err != nil {
			return err
		}
		if err := step(); !Unanswered(err) {
			return err
		}
		await.Pause(ctx, retryPause)
	}
}

// take creates both nodes. It also removes the term of a holder whose seat was deleted from under it.
func (t *Term) take(ctx context.Context, data []byte) error {
	e := t.election
	for {
		earlier, err := e.terms(ctx, t.session)
		if err != nil {
			return err
		}
		ops := []Op{CreateEphemeral(t.node, nil, e.Grants...), CreateEphemeral(e.Path, data, e.Grants...)}
		for _, term := range earlier {
			ops = append(ops, Delete(term, AnyVersion))
		}
		err = t.session.Commit(ctx, ops...)
		switch index := refusedAt(err); {
		case index == 0 && errors.Is(err, ErrExists):
			return nil // an attempt whose reply was lost won
		case index == 1 && errors.Is(err, ErrExists):
			return ErrHeld
		case index > 1 && errors.Is(err, ErrNoNode):
			continue // that holder has just left
		}
		return err
	}
}

func (t *Term) vacate(ctx context.Context) error {
	err := t.session.Commit(ctx, Delete(t.node, AnyVersion), Delete(t.election.Path, AnyVersion))
	switch {
	case !errors.Is(err, ErrNoNode):
		return err
	case refusedAt(err) == 0:
		err = t.election.clearOrphan(ctx, t.session)
	default:
		err = t.session.Commit(ctx, Delete(t.node, AnyVersion))
	}
	if errors.Is(err, ErrNoNode) {
		return nil
	}
	return err
}

// clearOrphan frees a seat whose term node was deleted from under it. Reading the seat on
// both sides of the listing tells that from a seat that is changing hands.
func (e Election) clearOrphan(ctx context.Context, s Session) error {
	before, err := s.Get(ctx, e.Path, nil)
	if err != nil {
		return err
	}
	terms, err := e.terms(ctx, s)
	if err != nil || len(terms) > 0 {
		return err
	}
	after, err := s.Get(ctx, e.Path, nil)
	if err != nil || after.Created != before.Created {
		return err
	}
	return s.Commit(ctx, Delete(e.Path, AnyVersion))
}
