package web

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
)

const (
	// maxAuditRunes bounds what a caller's own words can add to a record.
	maxAuditRunes = 600
	peekPatience  = 5 * time.Second
)

// auditor records who changed what, and who tried to.
type auditor struct {
	record   func(context.Context, ...domain.Record)
	subjects facade.Subjects
	deeds    map[string]deed
	// Failures cost their sender nothing, and must not push changes out of the history. Strangers cannot use up the callers' share.
	strangers, callers ration
}

func newAuditor(f *facade.Facade) *auditor {
	return &auditor{
		record: f.History.Record, subjects: f.Subjects, deeds: deeds(),
		strangers: ration{limiter: rate.NewLimiter(rate.Every(10*time.Second), 60)},
		callers:   ration{limiter: rate.NewLimiter(rate.Every(time.Second), 300)},
	}
}

// ration lets failures be recorded at some rate, and counts the rest.
type ration struct {
	limiter *rate.Limiter
	omitted atomic.Int64
}

// take also says how many were omitted since the last that was let through.
func (r *ration) take() (omitted int64, ok bool) {
	if !r.limiter.Allow() {
		r.omitted.Add(1)
		return 0, false
	}
	return r.omitted.Swap(0), true
}

// changes reports whether a route is audited whatever its outcome. A terminal is, although it opens with a GET.
func (r route) changes() bool {
	return r.handler.out.media == mediaWebSocket || r.handler.unsafe || r.method != get && !r.handler.harmless
}

// trail follows one request. A nil trail records nothing.
type trail struct {
	*auditor
	route   route
	request *http.Request
	notices *facade.Notices
	scene   scene
	acts    []act
}

// follow begins a trail for a request whose context holds its caller.
func (a *auditor) follow(route route, r *http.Request, notices *facade.Notices, encodedParams map[string]string) *trail {
	if a == nil {
		return nil
	}
	params := map[string]string{}
	for name, encoded := range encodedParams {
		decoded, _ := url.PathUnescape(encoded)
		params[name] = cmp.Or(decoded, encoded)
	}
	return &trail{
		auditor: a, route: route, request: r, notices: notices,
		scene: scene{Subjects: a.subjects, id: params["id"], params: params, query: r.URL.Query()},
	}
}

// before names what the request concerns, while that still exists and is as it was. The body is nil unless it is JSON.
func (t *trail) before(body any) {
	if t == nil {
		return
	}
	if t.note(body); !t.route.changes() || isDryRun(body) || t.deed().makes {
		return
	}
	if t.route.needs != public {
		t.subjects.CatchUp(t.request.Context())
	}
	t.acts = t.deed().acts(t.scene)
}

func (t *trail) note(body any) {
	if t.scene.body = body; t.route.handler.means != nil {
		t.scene.body = t.route.handler.means(t.scene)
	}
}

// turnedAway records a request that never reached its handler. A caller's body is read, so that the record can say what they were after.
func (t *trail) turnedAway(w http.ResponseWriter, err error) {
	if t == nil {
		return
	}
	t.note(nil)
	if in := t.route.handler.in; in.media == mediaJSON && facade.CallerOf(t.request.Context()).Role != "" {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(peekPatience))
		if body := reflect.New(in.of); json.NewDecoder(io.LimitReader(t.request.Body, maxEarlyBytes)).Decode(body.Interface()) == nil {
			t.note(body.Elem().Interface())
		}
	}
	t.end(nil, err)
}

// end records an outcome. Reads and dry runs count only if they were forbidden.
func (t *trail) end(result any, err error) {
	if t == nil || domain.KindOf(err) != domain.Forbidden && (!t.route.changes() || isDryRun(t.scene.body)) {
		return
	}
	if own, ok := result.(reworded); ok {
		result = own.result
	}
	caller := facade.CallerOf(t.request.Context())
	fields := map[string]string{"address": remoteAddress(t.request).String(), "outcome": outcomeOf(err)}
	if session, signedIn := result.(api.Session); signedIn && err == nil {
		caller = session.Caller
	}
	if err != nil {
		share := &t.callers
		if caller.Role == "" {
			share = &t.strangers
		}
		omitted, ok := share.take()
		if !ok {
			return
		}
		if omitted > 0 {
			fields["omitted"] = strconv.FormatInt(omitted, 10)
		}
	}
	deed, acts := t.deed(), t.acts
	if err == nil && deed.makes {
		t.scene.Subjects, t.scene.result = t.subjects.After(t.request.Context(), t.notices), result
	}
	if acts == nil {
		acts = deed.acts(t.scene)
	}
	if err != nil {
		acts = summed(acts, 1)
	}
	records := make([]domain.Record, len(acts))
	for i, act := range acts {
		record := act.place
		record.Kind, record.Type, record.Actor, record.Fields = domain.RecordAudit, t.route.name, caller.String(), fields
		record.Level, record.Message = domain.LevelInfo, sentence(deed, act.object, err)
		if err != nil {
			record.Level = domain.LevelWarning
		}
		records[i] = record
	}
	t.record(t.request.Context(), records...)
}

// failure adds to the record of long work that has begun, if it failed. It passes the error on.
func (t *trail) failure(err error) error {
	if err != nil {
		t.end(nil, err)
	}
	return err
}

// deed has words even for a route that the table lacks, as a read is.
func (t *trail) deed() deed {
	if known, ok := t.deeds[t.route.name]; ok {
		if tuning, _ := t.scene.body.(api.Tuning); tuning.Instances != nil {
			known.try, known.did = "scale", "scaled"
		}
		return known
	}
	return deed{try: "call", did: "called", about: saying(t.request.Method + " " + t.request.URL.Path)}
}

func isDryRun(body any) bool {
	value := reflect.ValueOf(body)
	if value.Kind() != reflect.Struct {
		return false
	}
	flag := value.FieldByName("DryRun")
	return flag.Kind() == reflect.Bool && flag.Bool()
}

func outcomeOf(err error) string {
	switch domain.KindOf(err) {
	case "":
		return "done"
	case domain.Unauthenticated, domain.Forbidden, domain.Throttled:
		return "refused"
	case domain.Uncertain:
		return "unknown"
	default:
		return "failed"
	}
}

// sentence follows the actor's name. It quotes no error but a refusal of rights, since others may quote a file.
func sentence(d deed, object string, err error) string {
	if runes := []rune(object); len(runes) > maxAuditRunes {
		object = string(runes[:maxAuditRunes]) + "…"
	}
	attempt := strings.TrimSpace(d.try + " " + object)
	switch domain.KindOf(err) {
	case "":
		return strings.TrimSpace(d.did + " " + object)
	case domain.Forbidden:
		return "was not allowed to " + attempt + ": " + err.Error()
	case domain.Unauthenticated:
		return "tried to " + attempt + " without a valid credential"
	case domain.Throttled:
		return "tried to " + attempt + " too often"
	case domain.Uncertain:
		return "tried to " + attempt + ", which may or may not have taken effect"
	case domain.Invalid:
		return "failed to " + attempt + ": the request was invalid"
	case domain.NotFound:
		return "failed to " + attempt + ": something that it names was not found"
	case domain.Conflict:
		return "failed to " + attempt + ": it did not fit the cluster's state"
	case domain.Unavailable:
		return "failed to " + attempt + ": the cluster was unavailable"
	default:
		return "failed to " + attempt
	}
}
