package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"reflect"
	"slices"

	"golang.org/x/sync/semaphore"

	"serviced/domain"
	"serviced/domain/api"
)

// docs/limits.md states these.
const (
	maxBodyBytes = 4 << 20
	// maxUploadBytes has room for the largest template in base64.
	maxUploadBytes = 48 << 20
	maxBodyValues  = 100_000

	// smallBodyBytes need no share of the intake, so that uploads cannot hold up everyday commands.
	smallBodyBytes = 64 << 10
	intakeBytes    = 256 << 20
	maxLargeAtOnce = 4
)

var (
	errTooLarge = domain.Errorf(domain.Invalid, "the body is larger than the limit")
	errBusy     = domain.Errorf(domain.Throttled, "the master holds %d MiB of other uploads, which is its limit; try again shortly", intakeBytes>>20)
)

// intake bounds the memory that a master gives to large bodies, and to what they are decoded into.
type intake struct{ bytes, turns *semaphore.Weighted }

func newIntake() *intake {
	return &intake{bytes: semaphore.NewWeighted(intakeBytes), turns: semaphore.NewWeighted(maxLargeAtOnce)}
}

// share is what one request holds of the intake.
type share struct {
	*intake
	heldBytes, heldTurns int64
}

func (s *share) release() {
	if s.heldBytes > 0 {
		s.bytes.Release(s.heldBytes)
		s.turns.Release(s.heldTurns)
		s.heldBytes, s.heldTurns = 0, 0
	}
}

// read returns a request's body once its turn has come. It refuses a body that it has no room for,
// since in HTTP/2 one that waits unread holds up the others on its connection.
func (s *share) read(ctx context.Context, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, smallBodyBytes+1))
	if err != nil || len(body) <= smallBodyBytes {
		return body, unreadable(err)
	}
	size := r.ContentLength
	if size < 0 {
		size = limit
	}
	if !s.bytes.TryAcquire(size) {
		return nil, errBusy
	}
	s.heldBytes += size
	whole := bytes.NewBuffer(slices.Grow(body, max(int(r.ContentLength)-len(body), 0)+bytes.MinRead))
	if _, err := whole.ReadFrom(io.LimitReader(r.Body, limit+1-int64(len(body)))); err != nil {
		return nil, unreadable(err)
	}
	if int64(whole.Len()) > limit {
		return nil, tooLarge(limit)
	}
	if err := s.turns.Acquire(ctx, 1); err != nil {
		return nil, domain.Errorf(domain.Unavailable, "wait for other uploads: %v", err)
	}
	s.heldTurns++
	return whole.Bytes(), nil
}

func tooLarge(limit int64) error { return fmt.Errorf("%w of %d MiB", errTooLarge, limit>>20) }

func unreadable(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return domain.Errorf(domain.Invalid, "the body took too long to arrive")
	default:
		return domain.Errorf(domain.Invalid, "read the body: %v", err)
	}
}

// limitFor is the most that a JSON body of some type may take: more if it carries a file.
func limitFor(t reflect.Type) int64 {
	if t.Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
		return f.Type == reflect.TypeFor[api.Document]() || f.Type == reflect.TypeFor[*api.Document]()
	}) {
		return maxUploadBytes
	}
	return maxBodyBytes
}
