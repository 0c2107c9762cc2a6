package web

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"

	"serviced/domain"
	"serviced/domain/api"
)

// The media types of requests and replies.
const (
	mediaJSON      = "application/json"
	mediaLines     = "application/x-ndjson"
	mediaEvents    = "text/event-stream"
	mediaBytes     = "application/octet-stream"
	mediaForm      = "application/x-www-form-urlencoded"
	mediaWebSocket = "websocket"
)

// body is the shape of a request or a reply. The zero value is none.
type body struct {
	media string
	// of is the type of the body, or of each of its lines, events or first frames. It is nil for plain bytes.
	of reflect.Type
}

func bodyOf[T any](media string) body { return body{media: media, of: reflect.TypeFor[T]()} }

// handler serves a route, and describes what it reads and writes.
type handler struct {
	query   []parameter
	in, out body
	// harmless is set if it changes nothing although its method is not GET, so that only refusals are audited.
	harmless bool
	// legacy is set on the original's routes. Their paths are whole, and they ignore what they do not know of a request.
	legacy bool
	// unsafe is set on the few of those that change something although their method is GET.
	unsafe bool
	// means restates a request for the audit record, as the body that the route of the same name under the prefix takes.
	means func(scene) any
	// serve returns an http.Handler that writes the reply, or a value to send as JSON.
	serve func(context.Context, *request) (any, error)
}

// taking declares query parameters. Any other is refused.
func (h handler) taking(parameters ...parameter) handler {
	h.query = slices.Concat(h.query, parameters)
	return h
}

// reading declares the body of the request.
func (h handler) reading(in body) handler {
	h.in = in
	return h
}

func (h handler) changingNothing() handler {
	h.harmless = true
	return h
}

// custom replies with JSON, and leaves reading the request to do. Unless reading declares a body, one is refused.
func custom[Out any](do func(context.Context, *request) (Out, error)) handler {
	return handler{out: bodyOf[Out](mediaJSON), serve: func(ctx context.Context, r *request) (any, error) { return do(ctx, r) }}
}

// raw leaves the reply to the http.Handler that open returns, whose request's context holds the caller.
func raw(out body, open func(context.Context, *request) (http.Handler, error)) handler {
	h := custom(open)
	h.out = out
	return h
}

func plain[Out any](do func(context.Context) (Out, error)) handler {
	return custom(func(ctx context.Context, _ *request) (Out, error) { return do(ctx) })
}

func byID[Out any](do func(context.Context, string) (Out, error)) handler {
	return custom(func(ctx context.Context, r *request) (Out, error) { return do(ctx, r.id()) })
}

// byIDAnd hands do the path's ID, and another of its parameters.
func byIDAnd[Out any](param string, do func(context.Context, string, string) (Out, error)) handler {
	return custom(func(ctx context.Context, r *request) (Out, error) { return do(ctx, r.id(), r.params[param]) })
}

func withBody[In, Out any](do func(context.Context, In) (Out, error)) handler {
	return byIDWithBody(func(ctx context.Context, _ string, in In) (Out, error) { return do(ctx, in) })
}

func byIDWithBody[In, Out any](do func(context.Context, string, In) (Out, error)) handler {
	return parsed(decode[In], do).reading(bodyOf[In](mediaJSON))
}

// sent is for a route that needs the request as well as its body.
func sent[In, Out any](do func(context.Context, *request, In) (Out, error)) handler {
	return custom(func(ctx context.Context, r *request) (Out, error) {
		in, err := decode[In](r)
		if err != nil {
			var none Out
			return none, err
		}
		return do(ctx, r, in)
	}).reading(bodyOf[In](mediaJSON))
}

// withSecretBody refuses a bad body by describing a good one, since saying what is wrong might quote it.
func withSecretBody[In, Out any](do func(context.Context, string, In) (Out, error), shape string) handler {
	return parsed(decodeSecret[In](shape), do).reading(bodyOf[In](mediaJSON))
}

func decodeSecret[In any](shape string) func(*request) (In, error) {
	return func(r *request) (In, error) {
		in, err := decode[In](r)
		if err != nil && !errors.Is(err, errTooLarge) && !errors.Is(err, errBusy) {
			return in, domain.Errorf(domain.Invalid, "the body must be %s", shape)
		}
		return in, err
	}
}

// withDocument takes a file as the body.
func withDocument[Out any](do func(context.Context, string, api.Document) (Out, error)) handler {
	return parsed((*request).document, do).reading(body{media: mediaBytes}).taking(textParam("name", "The file's name, for messages"))
}

// withQuery hands do what parse makes of the query.
func withQuery[In, Out any](parse func(*request) (In, error), do func(context.Context, In) (Out, error), parameters ...parameter) handler {
	return parsed(parse, func(ctx context.Context, _ string, in In) (Out, error) { return do(ctx, in) }).taking(parameters...)
}

// parsed hands do the path's ID, and what parse makes of the request.
func parsed[In, Out any](parse func(*request) (In, error), do func(context.Context, string, In) (Out, error)) handler {
	return custom(func(ctx context.Context, r *request) (Out, error) {
		in, err := parse(r)
		if err != nil {
			var none Out
			return none, err
		}
		return do(ctx, r.id(), in)
	})
}

// either serves a route in one way without a flag, and in another with it. Both must have the same shapes.
func either(flag parameter, without, with handler) handler {
	h := without.taking(flag)
	h.serve = func(ctx context.Context, r *request) (any, error) {
		switch given, err := r.flag(flag.name); {
		case err != nil:
			return nil, err
		case given:
			return with.serve(ctx, r)
		default:
			return without.serve(ctx, r)
		}
	}
	return h
}
