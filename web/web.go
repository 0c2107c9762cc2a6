// Package web serves the REST API and the web UI.
package web

import (
	"log/slog"
	"net/http"
	"strings"

	goji "github.com/zenazn/goji/web"

	"serviced/domain"
	"serviced/facade"
	"serviced/internal/doorway"
)

const prefix = "/api/v3"

// New serves the REST API under /api/v3, the original's routes at their paths, and the web UI everywhere else. Serve it over TLS only.
func New(f *facade.Facade, log *slog.Logger) http.Handler {
	s := newServer(append(routes(f), legacyRoutes(f)...), f.Access, log)
	s.auditor = newAuditor(f)
	return s
}

type server struct {
	mux        *goji.Mux
	pages      http.Handler
	identities identities
	auditor    *auditor // nil records nothing
	intake     *intake
	log        *slog.Logger
}

func newServer(routes []route, who identities, log *slog.Logger) *server {
	s := &server{mux: goji.New(), pages: pages(), identities: who, intake: newIntake(), log: log}
	register := map[string]func(goji.PatternType, goji.HandlerType){
		http.MethodGet:    s.mux.Get,
		http.MethodPost:   s.mux.Post,
		http.MethodPut:    s.mux.Put,
		http.MethodPatch:  s.mux.Patch,
		http.MethodDelete: s.mux.Delete,
	}
	for _, route := range routes {
		if route.handler.legacy {
			register[route.method](route.path, s.legacyHandler(route))
		} else {
			register[route.method](prefix+route.path, s.handler(route))
		}
	}
	s.mux.NotFound(goji.HandlerFunc(s.noRoute))
	s.mux.Compile()
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// Goji matches the decoded path, in which a slash inside a name would split it. Give it the encoded one.
	encoded := r.Clone(r.Context())
	encoded.URL.Path, encoded.URL.RawPath = r.URL.EscapedPath(), ""
	s.mux.ServeHTTP(w, encoded)
}

// admit returns the request with its caller in its context, who has no role if they are unknown.
func (s *server) admit(r *http.Request, route route) (*http.Request, error) {
	var caller domain.Caller
	err := checkOrigin(r)
	if err == nil && route.handler.unsafe {
		err = checkUnsafeGet(r)
	}
	if err == nil && route.needs != public {
		if caller, err = s.identify(r); err == nil {
			doorway.Admit(r.Context())
			err = route.permit(caller)
		}
	}
	return r.WithContext(facade.As(r.Context(), caller)), err
}

func (s *server) handler(route route) goji.HandlerFunc {
	return func(c goji.C, w http.ResponseWriter, r *http.Request) {
		r, err := s.admit(r, route)
		ctx, notices := facade.WithNotices(r.Context())
		r = r.WithContext(ctx)
		trail := s.auditor.follow(route, r, notices, c.URLParams)
		if err != nil {
			trail.turnedAway(w, err)
			s.fail(w, r, err)
			return
		}
		r, release := s.whileAdmitted(r, route)
		defer release()
		held := &share{intake: s.intake}
		defer held.release() // even if the handler panics
		var result any
		req, err := newRequest(w, r, c.URLParams, route.handler, held)
		if err == nil {
			req.trail = trail
			if route.handler.in.media != mediaJSON { // or else decode does
				trail.before(nil)
			}
			result, err = route.handler.serve(facade.WithTurn(r.Context(), held), req)
		}
		held.release() // the client may be slow to take the reply
		// A terminal says what it is to run only once it is open, and records that itself.
		if err != nil || route.handler.out.media != mediaWebSocket {
			trail.end(result, err)
		}
		setStale(w, notices.Stale())
		if err != nil {
			s.fail(w, r, err)
			return
		}
		if own, ok := result.(http.Handler); ok {
			own.ServeHTTP(w, r)
			return
		}
		if err := writeCompressed(w, r, result); err != nil {
			s.fail(w, r, err)
		}
	}
}

func (s *server) noRoute(c goji.C, w http.ResponseWriter, r *http.Request) {
	if isForPages(r) {
		s.pages.ServeHTTP(w, r)
		return
	}
	if _, err := s.identify(r); err != nil {
		s.fail(w, r, err)
		return
	}
	methods, _ := c.Env[goji.ValidMethodsKey].([]string)
	if len(methods) == 0 {
		refuse(w, r, http.StatusNotFound, domain.Errorf(domain.NotFound,
			"there is no route %s; the API's routes are like %s/status, with no slash at the end", r.URL.Path, prefix))
		return
	}
	allowed := strings.Join(methods, ", ")
	w.Header().Set("Allow", allowed)
	refuse(w, r, http.StatusMethodNotAllowed, domain.Errorf(domain.Invalid, "%s takes %s, not %s", r.URL.Path, allowed, r.Method))
}
