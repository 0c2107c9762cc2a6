package shift

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"serviced/domain"
	"serviced/internal/clip"
	"serviced/internal/tally"
	"serviced/internal/workerapi"
)

// handler answers the worker. Every failure is JSON, which a ServeMux's own are not.
func (s *Shift) handler() http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusOK
		reply, err := s.answer(w, r)
		switch {
		case err != nil:
			status, reply = statusOf(err), workerapi.Failure{Error: err.Error()}
		case reply == nil:
			w.WriteHeader(http.StatusNoContent)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(reply) // the worker has gone
	}
}

func statusOf(err error) int {
	switch domain.KindOf(err) {
	case domain.Unauthenticated:
		return http.StatusUnauthorized
	case domain.NotFound:
		return http.StatusNotFound
	case domain.Conflict:
		return http.StatusConflict
	default:
		return http.StatusBadRequest
	}
}

// answer returns the body of the reply, or nil for none.
func (s *Shift) answer(w http.ResponseWriter, r *http.Request) (any, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1 {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return nil, domain.Errorf(domain.Unauthenticated, "the call needs the header Authorization: Bearer, with the value of %s", workerapi.TokenVariable)
	}
	registered := s.hear(1)
	defer s.hear(-1)
	switch call := r.Method + " " + r.URL.Path; {
	case call == "POST "+workerapi.RegisterPath:
		return s.register(), nil
	case !registered:
		return nil, domain.Errorf(domain.Conflict, "the worker has not registered: call POST %s first", workerapi.RegisterPath)
	case call == "GET "+workerapi.OrdersPath:
		return s.awaitOrders(r)
	case call == "POST "+workerapi.MetricsPath:
		return nil, s.takeMetrics(w, r)
	case call == "POST "+workerapi.FinishPath:
		return nil, s.takeFinish(w, r)
	default:
		return nil, domain.Errorf(domain.NotFound, "there is no call %s: there are POST %s, GET %s, POST %s and POST %s", clip.Bytes(call, 100),
			workerapi.RegisterPath, workerapi.OrdersPath, workerapi.MetricsPath, workerapi.FinishPath)
	}
}

// hear counts a call in or out, and reports whether the worker has registered.
func (s *Shift) hear(change int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls, s.heard = s.calls+change, time.Now()
	return s.registered
}

func (s *Shift) register() workerapi.Registration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.registered {
		s.registered = true
		go s.followList()
		go s.sendReports()
		s.cfg.Changed()
	}
	return workerapi.Registration{Capacity: s.cfg.Capacity, Index: s.cfg.Index}
}

func (s *Shift) awaitOrders(r *http.Request) (workerapi.Orders, error) {
	// Left out by mistake, it would have each share started over and over.
	text := r.URL.Query().Get(workerapi.AfterQuery)
	after, err := strconv.Atoi(text)
	if err != nil || after < 0 {
		return workerapi.Orders{}, domain.Errorf(domain.Invalid, "%s is %q, and must be the Number of the last order seen, or 0 at first", workerapi.AfterQuery, clip.Bytes(text, 100))
	}
	for enough := time.After(workerapi.OrdersWait); ; {
		s.mu.Lock()
		orders, err := s.book.ordersAfter(after)
		ordered := s.ordered
		s.mu.Unlock()
		if err == nil && len(orders) == 0 {
			select {
			case <-ordered:
				continue
			case <-enough:
			case <-r.Context().Done():
			}
		}
		return workerapi.Orders{Orders: orders}, err
	}
}

func (s *Shift) takeMetrics(w http.ResponseWriter, r *http.Request) error {
	var in workerapi.Metrics
	if err := decode(w, r, &in); err != nil {
		return err
	}
	if err := tally.Check(in.Metrics); err != nil {
		return err
	}
	// What counts upstream is their size as we write them, which escapes may make several times the worker's.
	encoded, err := json.Marshal(in.Metrics)
	if err != nil || len(encoded) > workerapi.MaxBody {
		return cmp.Or(err, errTooLarge)
	}
	s.edit(func(b *book) {
		var overflowed bool
		if overflowed, err = b.measure(in.Share, in.Metrics, len(encoded)); overflowed && !s.overflowed {
			s.overflowed = true
			s.cfg.Note("dropping the worker's metrics until a master takes the 4 MB of them that wait")
		}
	})
	return err
}

func (s *Shift) takeFinish(w http.ResponseWriter, r *http.Request) error {
	var in workerapi.Finish
	err := decode(w, r, &in)
	if err == nil {
		s.edit(func(b *book) { err = b.finish(in.Share, in.Error) })
	}
	return err
}

var errTooLarge = errors.New("the request is over 1 MB")

// decode is strict, since a misspelt Error would pass for success.
func decode(w http.ResponseWriter, r *http.Request, into any) error {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout)) // the server lifts it for the next request
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, workerapi.MaxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return errTooLarge
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err == nil {
		err = decoder.Decode(into)
	}
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("the request has no body, and needs a JSON object")
	case err != nil:
		return domain.Errorf(domain.Invalid, "read the request: %s", clip.Bytes(strings.TrimPrefix(err.Error(), "json: "), domain.MaxMessageBytes))
	case len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0:
		return errors.New("the request has more than one JSON value")
	}
	return nil
}
