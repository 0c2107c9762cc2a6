package monitor

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	maxScrapes    = 4
	scrapeTimeout = 30 * time.Second
)

// Site is what one daemon answers with.
type Site struct {
	// TokenHash gives the HashToken of the token that opens the metrics, or nil while that is not known.
	TokenHash func() []byte
	// Ready must not block.
	Ready func() bool
	// Targets lists daemons for Prometheus to scrape, by the name of their kind. A list is nil while it is not known.
	Targets map[string]func() []Target
	// Rest serves every other path.
	Rest http.Handler
	Log  *slog.Logger
}

// Target is a daemon to scrape.
type Target struct {
	Address string
	Labels  map[string]string
}

// HashToken is all that a daemon needs to keep of the metrics' token.
func HashToken(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// scrapeLog leaves out that a scraper has gone, which promhttp says once for each metric.
type scrapeLog struct{ log *slog.Logger }

func (l scrapeLog) Println(parts ...any) {
	for _, part := range parts {
		if err, ok := part.(error); ok && (errors.Is(err, context.Canceled) || errors.Is(err, http.ErrHandlerTimeout)) {
			return
		}
	}
	l.log.Warn("cannot give all metrics", "error", strings.TrimSpace(fmt.Sprintln(parts...)))
}

// Handler serves /healthz and /readyz to anyone, and /metrics and /metrics/KIND to bearers of the token.
func (r *Registry) Handler(site Site) http.Handler {
	pages := map[string]http.Handler{
		"/healthz": probe(func() bool { return true }),
		"/readyz":  probe(site.Ready),
		"/metrics": site.guard(promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{
			ErrorHandling: promhttp.ContinueOnError, ErrorLog: scrapeLog{site.Log},
			MaxRequestsInFlight: maxScrapes, Timeout: scrapeTimeout,
		})),
	}
	for kind, list := range site.Targets {
		pages["/metrics/"+kind] = site.guard(discovery(list))
	}
	// Not a ServeMux, which would clean and redirect the paths that it passes on.
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		page := pages[req.URL.Path]
		if page == nil {
			site.Rest.ServeHTTP(w, req)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if req.Method != http.MethodGet && req.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, req.URL.Path+" takes GET or HEAD", http.StatusMethodNotAllowed)
			return
		}
		page.ServeHTTP(w, req)
	})
}

// probe gives no reason, since anyone may ask.
func probe(well func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !well() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = w.Write([]byte("ok\n")) // the caller has gone
	}
}

func (s Site) guard(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		switch hash := s.TokenHash(); {
		case len(hash) == 0:
			http.Error(w, "this host has yet to hear from a master, so it cannot check a token", http.StatusServiceUnavailable)
		case !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(HashToken(strings.TrimSpace(token)), hash) != 1:
			w.Header().Set("WWW-Authenticate", `Bearer realm="serviced metrics"`)
			http.Error(w, "send the header 'Authorization: Bearer TOKEN', with what `serviced metrics token` prints", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	}
}

// discovery answers Prometheus's HTTP service discovery. For a nil list it fails,
// upon which Prometheus keeps the targets that it has.
func discovery(list func() []Target) http.HandlerFunc {
	type group struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		targets := list()
		if targets == nil {
			http.Error(w, "this master has yet to read the cluster's state", http.StatusServiceUnavailable)
			return
		}
		groups := make([]group, len(targets))
		for i, target := range targets {
			groups[i] = group{Targets: []string{target.Address}, Labels: target.Labels}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(groups) // the caller has gone
	}
}
