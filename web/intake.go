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
	"serviced/web/internal/legacy"
)

// docs/limits.md states these.
const (
	maxBodyBytes = 4 << 20
	// maxUploadBytes has room for the largest template in base64.
	maxUploadBytes = 48 << 20
	maxBodyValues  = 100_000
	// maxInlineValues is for a body that holds whole services as JSON. It is what a template may have.
	maxInlineValues = 500_000

	// smallBodyBytes need no room in the intake, so that uploads cannot shut out everyday commands.
	smallBodyBytes = 64 << 10
	intakeBytes    = 256 << 20

	// maxEffort is shared by the bodies that are worked on. A small definition counts, as aliases and templates can make it large.
	maxEffort        = 8
	largeBodyEffort  = 4
	definitionEffort = 1
)

var (
	errTooLarge = domain.Errorf(domain.Invalid, "the body is larger than the limit")
	errBusy     = domain.Errorf(domain.Throttled, "the master holds %d MiB of other uploads, which is its limit; try again shortly", intakeBytes>>20)
)

// intake bounds the memory that a master gives to bodies, and to what they are decoded into.
type intake struct{ bytes, effort *semaphore.Weighted }

func newIntake() *intake {
	return &intake{bytes: semaphore.NewWeighted(intakeBytes), effort: semaphore.NewWeighted(maxEffort)}
}

// share is what one request holds of the intake. It is a facade.Turn.
type share struct {
	*intake
	heldBytes, neededEffort int64
	working                 bool
}

func (s *share) Take(ctx context.Context) error {
	if err := s.effort.Acquire(ctx, s.neededEffort); err != nil {
		return domain.Errorf(domain.Unavailable, "wait for other uploads: %v", err)
	}
	s.working = true
	return nil
}

func (s *share) Yield() {
	if s.working {
		s.effort.Release(s.neededEffort)
		s.working = false
	}
}

func (s *share) release() {
	s.Yield()
	if s.heldBytes > 0 {
		s.bytes.Release(s.heldBytes)
		s.heldBytes = 0
	}
}

// read returns a request's body once its turn has come.
func (s *share) read(ctx context.Context, r *http.Request, kind bodyKind) ([]byte, error) {
	limit := kind.limit
	if r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, smallBodyBytes+1))
	switch {
	case err != nil:
		return nil, unreadable(err)
	case int64(len(body)) > limit:
		return nil, tooLarge(limit)
	case len(body) > smallBodyBytes:
		if body, err = s.readRest(r, body, limit); err != nil {
			return nil, err
		}
		s.neededEffort = largeBodyEffort
	case kind.defines:
		s.neededEffort = definitionEffort
	default:
		return body, nil
	}
	return body, s.Take(ctx)
}

// readRest refuses a body that there is no room for, since in HTTP/2 one that waits unread holds up the others on its connection.
func (s *share) readRest(r *http.Request, start []byte, limit int64) ([]byte, error) {
	size := r.ContentLength
	if size < 0 {
		size = limit
	}
	if !s.bytes.TryAcquire(size) {
		return nil, errBusy
	}
	s.heldBytes += size
	whole := bytes.NewBuffer(slices.Grow(start, max(int(r.ContentLength)-len(start), 0)+bytes.MinRead))
	if _, err := whole.ReadFrom(io.LimitReader(r.Body, limit+1-int64(len(start)))); err != nil {
		return nil, unreadable(err)
	}
	if int64(whole.Len()) > limit {
		return nil, tooLarge(limit)
	}
	return whole.Bytes(), nil
}

func tooLarge(limit int64) error {
	if limit < 1<<20 {
		return fmt.Errorf("%w of %d KiB", errTooLarge, limit>>10)
	}
	return fmt.Errorf("%w of %d MiB", errTooLarge, limit>>20)
}

func unreadable(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return domain.Errorf(domain.Invalid, "the body took too long to arrive")
	}
	return domain.Errorf(domain.Invalid, "read the body: %v", err)
}

// bodyKind says how large a body may be, and whether it can define services or a job.
type bodyKind struct {
	limit   int64
	values  int // if not maxBodyValues
	defines bool
}

func fileBody() bodyKind { return bodyKind{limit: maxUploadBytes, defines: true} }

func kindOfJSON(t reflect.Type) bodyKind {
	switch {
	case t == reflect.TypeFor[api.Login](), t == reflect.TypeFor[legacy.Login]():
		return bodyKind{limit: maxEarlyBytes}
	case t == reflect.TypeFor[legacy.Migration](), t == reflect.TypeFor[legacy.Graft](), t == reflect.TypeFor[legacy.Addition]():
		return bodyKind{limit: maxUploadBytes, values: maxInlineValues, defines: true}
	case t.Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(t), isDocument):
		return fileBody()
	default:
		return bodyKind{limit: maxBodyBytes, defines: t == reflect.TypeFor[api.NewService]()}
	}
}

func isDocument(f reflect.StructField) bool {
	return f.Type == reflect.TypeFor[api.Document]() || f.Type == reflect.TypeFor[*api.Document]() || f.Type == reflect.TypeFor[[]api.Document]()
}
