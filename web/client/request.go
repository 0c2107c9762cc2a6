package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

const (
	prefix      = "/api/v3"
	staleHeader = "Serviced-Stale"
)

// request is one call, in a form that can be sent to any master.
type request struct {
	method      string
	path        []string // the segments below the prefix, not escaped
	query       url.Values
	body        []byte
	open        func() (io.ReadCloser, error) // gives a body that is too long to hold
	header      http.Header
	contentType string
	stream      bool // leave the body of a good reply unread
	dryRun      bool // it is repeated like a read
	slow        bool // it waits for an image to be pulled or made
}

func (r *request) changes() bool { return r.method != http.MethodGet && !r.dryRun }

func (r *request) url(master string) string {
	var text strings.Builder
	text.WriteString(origin(master) + prefix)
	for _, segment := range r.path {
		if segment == "." || segment == ".." {
			text.WriteString("/" + strings.Repeat("%2E", len(segment)))
		} else {
			text.WriteString("/" + url.PathEscape(segment))
		}
	}
	if len(r.query) > 0 {
		text.WriteString("?" + r.query.Encode())
	}
	return text.String()
}

// reply is a master's answer, which may be a refusal.
type reply struct {
	refusal error
	stale   string
	body    []byte
	stream  io.ReadCloser
}

// exchange sends the request to one master. Without a reply, sent says whether the master may have received it.
func (c *Client) exchange(ctx context.Context, master string, req *request) (_ *reply, sent bool, _ error) {
	limit := c.patience.read
	if req.changes() {
		limit = c.patience.change
	}
	if req.slow {
		limit = time.Hour // pings notice a master that has gone
	}
	// A timer rather than a deadline, because a stream outlives the wait for its start.
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(limit, func() { cancel(silence(limit)) })
	defer timer.Stop()

	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	answer, err := c.roundTrip(httptrace.WithClientTrace(ctx, trace), master, req)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil && answer.stream != nil {
		answer.stream = &releasing{ReadCloser: answer.stream, release: cancel}
	} else {
		cancel(nil)
	}
	return answer, connected.Load(), err
}

func (c *Client) roundTrip(ctx context.Context, master string, req *request) (*reply, error) {
	out, err := http.NewRequestWithContext(ctx, req.method, req.url(master), bytes.NewReader(req.body))
	if err != nil {
		return nil, err
	}
	if req.open != nil {
		if out.Body, err = req.open(); err != nil {
			return nil, err
		}
		out.GetBody, out.ContentLength = req.open, -1
	}
	maps.Copy(out.Header, req.header)
	if c.token != "" {
		out.Header.Set("Authorization", "Bearer "+c.token)
	}
	if req.contentType != "" {
		out.Header.Set("Content-Type", req.contentType)
	}
	in, err := c.transport.RoundTrip(out)
	if err != nil {
		return nil, err
	}
	answer := &reply{stale: decodeHeader(in.Header.Get(staleHeader))}
	if req.stream && in.StatusCode == http.StatusOK {
		answer.stream = in.Body
		return answer, nil
	}
	defer in.Body.Close()
	if answer.body, err = io.ReadAll(in.Body); err != nil {
		return nil, err
	}
	if in.StatusCode != http.StatusOK {
		var refusal domain.Error
		if json.Unmarshal(answer.body, &refusal) != nil || refusal.Kind == "" {
			return nil, fmt.Errorf("answered %q, which is no reply of this API", in.Status)
		}
		answer.refusal = &refusal
	}
	return answer, nil
}

func decodeHeader(value string) string {
	if text, err := new(mime.WordDecoder).DecodeHeader(value); err == nil {
		return text
	}
	return value
}

// releasing is a stream that frees its context when it is closed.
type releasing struct {
	io.ReadCloser
	release context.CancelCauseFunc
}

func (r *releasing) Close() error {
	defer r.release(nil)
	return r.ReadCloser.Close()
}

// greet succeeds once the master has proved who it is and answered anything at all.
func (c *Client) greet(ctx context.Context, master string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.patience.greet, silence(c.patience.greet))
	defer cancel()
	var reused atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reused.Store(info.Reused) }}
	out, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), http.MethodHead, origin(master)+"/", nil)
	if err != nil {
		return err
	}
	in, err := c.transport.RoundTrip(out)
	if err != nil && reused.Load() && ctx.Err() == nil {
		// A kept connection may have died with a master that is back by now.
		in, err = c.transport.RoundTrip(out)
	}
	switch {
	case err == nil:
		return in.Body.Close()
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return err
	}
}

func call[T any](ctx context.Context, c *Client, req *request) (T, error) {
	var result T
	answer, err := c.send(ctx, req)
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(answer.body, &result); err != nil {
		kind := domain.Internal
		if req.changes() {
			kind = domain.Uncertain
		}
		return result, domain.Errorf(kind, "the master's reply is unreadable (%v): check that it runs the same version", err)
	}
	return result, nil
}

func get[T any](ctx context.Context, c *Client, path ...string) (T, error) {
	return call[T](ctx, c, &request{method: http.MethodGet, path: path})
}

// submit makes a change, with body as JSON unless it is nil.
func submit[T any](ctx context.Context, c *Client, method string, body any, path ...string) (T, error) {
	return callWith[T](ctx, c, &request{method: method, path: path}, body)
}

// plan asks for a change that can be previewed.
func (c *Client) plan(ctx context.Context, dryRun bool, body any, path ...string) (api.Outcome, error) {
	return callWith[api.Outcome](ctx, c, &request{method: http.MethodPost, path: path, dryRun: dryRun}, body)
}

func callWith[T any](ctx context.Context, c *Client, req *request, body any) (T, error) {
	if body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			var none T
			return none, domain.Errorf(domain.Invalid, "encode the request: %v", err)
		}
		req.body, req.contentType = encoded, "application/json"
	}
	return call[T](ctx, c, req)
}

func (c *Client) change(ctx context.Context, method string, body any, path ...string) (api.Result, error) {
	return submit[api.Result](ctx, c, method, body, path...)
}

// upload makes a change whose body is a file as it was saved.
func (c *Client) upload(ctx context.Context, method string, doc api.Document, path ...string) (api.Result, error) {
	return call[api.Result](ctx, c, documentRequest(method, doc, path...))
}

func documentRequest(method string, doc api.Document, path ...string) *request {
	return &request{
		method:      method,
		path:        path,
		query:       url.Values{"name": {doc.Name}},
		body:        doc.Content,
		contentType: "application/octet-stream",
	}
}
