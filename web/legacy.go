package web

import (
	"context"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"

	goji "github.com/zenazn/goji/web"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/clip"
	"serviced/web/internal/legacy"
)

const (
	warningHeader   = "Serviced-Warning"
	maxWarnings     = 10
	maxWarningBytes = 300
)

var errNoMeaning = domain.Errorf(domain.Invalid, "this route has no meaning here")

// legacyRoutes lists the original's routes, /api/v2 included. One that does what a route under the prefix does has its name,
// and so its words in the audit record. The first that matches wins.
func legacyRoutes(f *facade.Facade) []route {
	all := slices.Concat(legacyLoginRoutes(f), legacyHostRoutes(f), legacyPoolRoutes(f), legacyControlRoutes(f), legacyServiceRoutes(f),
		legacyTemplateRoutes(f), legacyDataRoutes(f), legacyFactRoutes(f), v2Routes(f))
	for i := range all {
		all[i].handler.legacy = true
	}
	return all
}

func isLegacy(r *http.Request) bool { return !strings.HasPrefix(r.URL.Path+"/", prefix+"/") }

// legacyHandler leaves a browser that opens a path such as /hosts to the UI, which has a page there.
func (s *server) legacyHandler(route route) goji.HandlerFunc {
	serve := s.handler(route)
	return func(c goji.C, w http.ResponseWriter, r *http.Request) {
		if isForPages(r) && wantsPage(r) && !route.handler.unsafe {
			s.pages.ServeHTTP(w, r)
			return
		}
		serve(c, w, r)
	}
}

// reworded is a result that the audit record reads as it is, and whose reply is in the original's shape.
type reworded struct {
	result any
	http.Handler
}

// inJSON writes values back to back.
func inJSON[T any](values ...T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", mediaJSON)
		for _, value := range values {
			_ = newEncoder(w).Encode(value) // they are strings, and a client that has left cannot be told
		}
	}
}

// wording makes the reply to a change.
type wording func(*request, api.Result) http.Handler

// said is a Detail with the links of the path's ID, or else of what was made.
func said(text string, area legacy.Area) wording {
	return func(r *request, result api.Result) http.Handler {
		id := r.id()
		if id == "" && len(result.IDs) > 0 {
			id = result.IDs[0]
		}
		return inJSON(legacy.Detail{Detail: text, Links: area.Links(id)})
	}
}

// saidOfAll is a Detail with the links of a whole area.
func saidOfAll(text string, area legacy.Area) wording {
	return func(*request, api.Result) http.Handler {
		return inJSON(legacy.Detail{Detail: text, Links: area.Links("")})
	}
}

// inWords is a JSON string.
func inWords(text string) wording {
	return func(*request, api.Result) http.Handler { return inJSON(text) }
}

// quietly is an empty reply.
func quietly(*request, api.Result) http.Handler {
	return http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
}

// warn uses headers, as the original's replies have no place for warnings. It keeps within what clients take.
func warn(w http.ResponseWriter, warnings []string) {
	if len(warnings) > maxWarnings {
		warnings = append(warnings[:maxWarnings-1:maxWarnings-1], fmt.Sprintf("and %d more", len(warnings)-maxWarnings+1))
	}
	for _, warning := range warnings {
		w.Header().Add(warningHeader, mime.QEncoding.Encode("utf-8", clip.Bytes(warning, maxWarningBytes)))
	}
}

// answering rewords the api.Result of a handler.
func (h handler) answering(word wording) handler {
	serve := h.serve
	h.serve = func(ctx context.Context, r *request) (any, error) {
		served, err := serve(ctx, r)
		if err != nil {
			return nil, err
		}
		result, _ := served.(api.Result)
		warn(r.w, result.Warnings)
		return reworded{result, word(r, result)}, nil
	}
	return h
}

// restating tells the audit record what one of the original's bodies means.
func restating[Old, In any](h handler, convert func(Old) In) handler {
	h.means = func(s scene) any {
		old, _ := s.body.(Old)
		return convert(old)
	}
	return h
}

// translated hands do what one of the original's bodies means.
func translated[Old, In any](convert func(Old) In, do func(context.Context, In) (api.Result, error)) handler {
	return restating(withBody(func(ctx context.Context, old Old) (api.Result, error) { return do(ctx, convert(old)) }), convert)
}

// each converts what a read lists.
func each[From, To any](list func(context.Context) ([]From, error), convert func(From) To) handler {
	return plain(func(ctx context.Context) ([]To, error) {
		found, err := list(ctx)
		return legacy.Map(found, convert), err
	})
}

// unsafeGet marks a GET that changes something.
func (h handler) unsafeGet() handler {
	h.unsafe = true
	return h
}

// instead serves a route that has no meaning here.
func instead(advice string) handler {
	return plain(func(context.Context) (legacy.Detail, error) {
		return legacy.Detail{}, fmt.Errorf("%w: %s", errNoMeaning, advice)
	}).changingNothing()
}
