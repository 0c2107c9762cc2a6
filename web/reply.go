package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"reflect"
	"time"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/web/internal/legacy"
)

// staleHeader says why a reply is only the last known state.
const staleHeader = "Serviced-Stale"

func setStale(w http.ResponseWriter, reason string) {
	if reason != "" {
		// This leaves plain ASCII as it is.
		w.Header().Set(staleHeader, mime.QEncoding.Encode("utf-8", reason))
	}
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// writeJSON fails only before it has written anything.
func writeJSON(w http.ResponseWriter, status int, value any) error {
	var body bytes.Buffer
	if err := newEncoder(&body).Encode(withoutNullList(value)); err != nil {
		return fmt.Errorf("encode the reply: %w", err)
	}
	w.Header().Set("Content-Type", mediaJSON)
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // a client that has left cannot be told
	return nil
}

// withoutNullList spares clients a null where they would loop over a list.
func withoutNullList(value any) any {
	if result, ok := value.(api.Result); ok && result.IDs == nil {
		result.IDs = []string{}
		return result
	}
	if list := reflect.ValueOf(value); list.Kind() == reflect.Slice && list.IsNil() {
		return []any{}
	}
	return value
}

func writeError(w http.ResponseWriter, status int, err error) {
	_ = writeJSON(w, status, domain.Error{Kind: domain.KindOf(err), Message: err.Error()}) // two strings always encode
}

// refuse writes an error in the shape that the request's path calls for.
func refuse(w http.ResponseWriter, r *http.Request, status int, err error) {
	if isLegacy(r) {
		text := err.Error()
		if status == http.StatusUnauthorized && r.URL.Path != "/login" {
			text = "Not authorized: " + text // scripts look for the original's words
		}
		_ = writeJSON(w, status, legacy.Say(text)) // strings always encode
		return
	}
	writeError(w, status, err)
}

func (s *server) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := statusOf(err)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="serviced"`)
	}
	if status == http.StatusInternalServerError && r.Context().Err() == nil {
		s.log.Error("a request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	refuse(w, r, status, err)
}

func statusOf(err error) int {
	if errors.Is(err, errTooLarge) {
		return http.StatusRequestEntityTooLarge
	}
	if errors.Is(err, errNoMeaning) {
		return http.StatusNotImplemented
	}
	switch domain.KindOf(err) {
	case domain.Invalid:
		return http.StatusBadRequest
	case domain.Unauthenticated:
		return http.StatusUnauthorized
	case domain.Forbidden:
		return http.StatusForbidden
	case domain.Throttled:
		return http.StatusTooManyRequests
	case domain.NotFound:
		return http.StatusNotFound
	case domain.Conflict:
		return http.StatusConflict
	case domain.Unavailable:
		return http.StatusServiceUnavailable
	case domain.Uncertain:
		return http.StatusGatewayTimeout
	default:
		return http.StatusInternalServerError
	}
}

// stream is a result that is passed on as it arrives: lines of JSON, the last of which says how they ended.
type stream struct{ io.ReadCloser }

func (s stream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer s.Close()
	w.Header().Set("Content-Type", mediaLines)
	if r.Method == http.MethodHead {
		return
	}
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Time{})
	if control.Flush() == nil {
		_, _ = io.Copy(flushing{w, control}, s) // the client sees a break by the missing last line
	}
}

type flushing struct {
	w       io.Writer
	control *http.ResponseController
}

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, f.control.Flush()
}

// hurried sends each write at once, and fails it if the client has frozen.
type hurried struct {
	w        http.ResponseWriter
	patience time.Duration
}

func (h hurried) Write(p []byte) (int, error) {
	control := http.NewResponseController(h.w)
	_ = control.SetWriteDeadline(time.Now().Add(h.patience))
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	return flushing{h.w, control}.Write(p)
}
