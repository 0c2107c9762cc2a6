package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/format"
)

// request is what a route may read of an HTTP request.
type request struct {
	params map[string]string
	query  url.Values
	w      http.ResponseWriter
	r      *http.Request
	trail  *trail
	share  *share
	// lenient ignores the fields of a body that its type lacks.
	lenient bool
}

// newRequest refuses a query parameter or a body that the handler would not read.
func newRequest(w http.ResponseWriter, r *http.Request, encodedParams map[string]string, h handler, held *share) (*request, error) {
	req := &request{params: map[string]string{}, w: w, r: r, share: held, lenient: h.legacy}
	var err error
	for name, encoded := range encodedParams {
		if req.params[name], err = url.PathUnescape(encoded); err != nil {
			return nil, domain.Errorf(domain.Invalid, "the path's %s: %v", name, err)
		}
	}
	if req.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return nil, domain.Errorf(domain.Invalid, "the query: %v", err)
	}
	if req.lenient {
		return req, nil
	}
	if err := checkQuery(req.query, h.query); err != nil {
		return nil, err
	}
	if h.in.media == "" {
		return req, req.noBody()
	}
	return req, nil
}

func checkQuery(query url.Values, parameters []parameter) error {
	var known []string
	for _, p := range parameters {
		known = append(known, p.name)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return domain.Errorf(domain.Invalid, "unknown query parameter %q; this route takes %s", name, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	for _, p := range parameters {
		if p.required && query.Get(p.name) == "" {
			return domain.Errorf(domain.Invalid, "this route needs ?%s=%s", p.name, strings.ToUpper(p.name))
		}
		if len(query[p.name]) > 1 && !p.repeats {
			return domain.Errorf(domain.Invalid, "the query parameter %q is given more than once", p.name)
		}
		for _, value := range query[p.name] {
			if p.choices != nil && !slices.Contains(p.choices, value) {
				return domain.Errorf(domain.Invalid, "%s must be one of %s, not %q", p.name, strings.Join(p.choices, ", "), value)
			}
		}
	}
	return nil
}

func (r *request) id() string { return r.params["id"] }

// flag is false when absent, and true when given without a value.
func (r *request) flag(name string) (bool, error) {
	if !r.query.Has(name) {
		return false, nil
	}
	value, err := strconv.ParseBool(cmp.Or(r.query.Get(name), "true"))
	if err != nil {
		return false, domain.Errorf(domain.Invalid, "%s must be true or false, not %q", name, r.query.Get(name))
	}
	return value, nil
}

func (r *request) body(kind bodyKind) ([]byte, error) { return r.share.read(r.r.Context(), r.r, kind) }

// noBody refuses a body that the route would ignore, since its sender expects it to matter.
func (r *request) noBody() error {
	if r.r.ContentLength == 0 {
		return nil
	}
	body, err := r.body(bodyKind{limit: maxBodyBytes})
	if text := string(bytes.TrimSpace(body)); err == nil && text != "" && text != "{}" {
		return domain.Errorf(domain.Invalid, "this route takes no body")
	}
	return err
}

// document is the body as a file, which the query may name for the sake of messages.
func (r *request) document() (api.Document, error) {
	if strings.HasPrefix(r.r.Header.Get("Content-Type"), "multipart/") {
		return api.Document{}, domain.Errorf(domain.Invalid, "send the file itself as the body, not a form: curl --data-binary @FILE")
	}
	body, err := r.body(fileBody())
	return api.Document{Name: cmp.Or(r.query.Get("name"), "body"), Content: body}, err
}

// decode reads one JSON object, whatever Content-Type claims: curl's default is that of a form.
func decode[T any](r *request) (T, error) {
	var value T
	kind := kindOfJSON(reflect.TypeFor[T]())
	body, err := r.body(kind)
	if err != nil {
		return value, err
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return value, domain.Errorf(domain.Invalid, "the body must be a JSON object")
	}
	if most := cmp.Or(kind.values, maxBodyValues); format.CountValues(body) > most {
		return value, fmt.Errorf("%w of %d values", errTooLarge, most)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	if !r.lenient {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(&value); err != nil {
		return value, explainJSON(err, body)
	}
	if len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return value, domain.Errorf(domain.Invalid, "the body goes on after its JSON object")
	}
	r.trail.before(value)
	return value, nil
}

func explainJSON(err error, body []byte) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(body[:min(syntax.Offset, int64(len(body)))], []byte("\n"))
		return domain.Errorf(domain.Invalid, "the body is not JSON: line %d: %v", line, syntax)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:]
		return domain.Errorf(domain.Invalid, "the body's %s must be of type %s, not %s", field, mismatch.Type.Kind(), mismatch.Value)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return domain.Errorf(domain.Invalid, "the body ends before its JSON object does")
	}
	return domain.Errorf(domain.Invalid, "the body: %s", strings.TrimPrefix(err.Error(), "json: "))
}
