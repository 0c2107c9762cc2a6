package template

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"serviced/domain"
)

const (
	defaultLoadName   = "loadtest"
	minRequestSeconds = 0.001
	maxRequestSeconds = 600
)

var httpMethods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT"}

// loadKeys are those below a job's LoadTest.
type loadKeys struct {
	Service, Endpoint    string
	Rate                 int
	Duration             wholeSeconds
	Method, Path         string
	Headers              headerLines
	Body                 string
	Timeout              seconds
	TLS                  bool
	Capacity, MaxWorkers int
	Kill                 int
	KillAt               wholeSeconds
	Thresholds           []string
}

// LoadJob checks a load test that came from no file, and fills in its defaults. Its error is of kind Invalid.
func LoadJob(test domain.LoadTest, request domain.LoadRequest, rate, durationSeconds int, thresholds []string) (*domain.JobFile, error) {
	v := newValidator()
	job := &domain.JobFile{JobSpec: domain.JobSpec{Name: defaultLoadName, BackoffSeconds: domain.DefaultBackoffSeconds}}
	v.loadTest(top(&document{}), job, &loadKeys{
		Service: test.Service, Endpoint: test.Endpoint, Rate: rate, Duration: wholeSeconds(durationSeconds),
		Method: request.Method, Path: request.Path, Headers: request.Headers, Body: string(request.Body),
		Timeout: seconds(request.TimeoutSeconds), TLS: request.TLS, Capacity: test.Capacity, MaxWorkers: test.MaxWorkers,
		Kill: test.Kill, KillAt: wholeSeconds(test.KillAtSeconds), Thresholds: thresholds,
	})
	if err := v.err(); err != nil {
		return nil, err
	}
	return job, nil
}

// loadJob reads a file that has a LoadTest.
func (v *validator) loadJob(at *place, file *jobFile, job *domain.JobFile) {
	job.Name = cmp.Or(job.Name, defaultLoadName)
	v.name(at.field("Name"), job.Name)
	v.taskKeys(at, "LoadTest", "built-in workers send the requests, from within the target's application")
	for _, key := range workKeys {
		switch at := at.field(key); {
		case !at.given():
		case key == "Duration" || key == "Thresholds":
			v.fault(at, "belongs below LoadTest")
		default:
			v.fault(at, "cannot go with LoadTest, which has a Rate and workers of its own")
		}
	}
	v.loadTest(at.field("LoadTest"), job, &file.LoadTest)
}

func (v *validator) loadTest(at *place, job *domain.JobFile, keys *loadKeys) {
	test := &domain.LoadTest{
		Service: strings.TrimSpace(keys.Service), Endpoint: strings.TrimSpace(keys.Endpoint),
		Capacity:   number(at.field("Capacity"), keys.Capacity, domain.DefaultLoadCapacity),
		MaxWorkers: number(at.field("MaxWorkers"), keys.MaxWorkers, domain.DefaultLoadWorkers),
		Kill:       keys.Kill, KillAtSeconds: int(keys.KillAt),
	}
	job.Kind, job.Load, job.Amount, job.DurationSeconds = domain.JobLoad, test, keys.Rate, int(keys.Duration)
	if test.Service == "" {
		v.fault(at.field("Service"), "is required: it is the service to send requests to")
	}
	if job.DurationSeconds == 0 && !at.field("Duration").given() {
		v.fault(at.field("Duration"), "is required, such as 30s")
	}
	v.lasts(at.field("Duration"), job.DurationSeconds, domain.MaxLoadSeconds)
	v.rate(at, job.Amount, test)
	v.kill(at, test, job.DurationSeconds)
	job.Thresholds = v.thresholds(at.field("Thresholds"), keys.Thresholds)

	var err error
	if job.Params, err = json.Marshal(v.request(at, keys)); err != nil {
		v.fault(at.field("Timeout"), "%v", err) // no other value can fail
	} else if len(job.Params) > domain.MaxParamsBytes {
		v.fault(at.field("Body"), "is too long: with the path and the headers, it may be about %d KiB", domain.MaxParamsBytes*3/4>>10)
	}
}

func (v *validator) rate(at *place, rate int, test *domain.LoadTest) {
	if rate == 0 && !at.field("Rate").given() {
		v.fault(at.field("Rate"), "is required: it is the requests a second")
	}
	v.within(at.field("Rate"), int64(rate), 1, domain.MaxAmount)
	v.within(at.field("Capacity"), int64(test.Capacity), 1, domain.MaxAmount)
	v.within(at.field("MaxWorkers"), int64(test.MaxWorkers), 1, domain.MaxWorkers)
	if most := test.Capacity * test.MaxWorkers; test.Capacity > 0 && test.MaxWorkers > 0 && most > 0 && rate > most {
		v.fault(at.field("Rate"), "%d is above the %d that %d workers of Capacity %d can send: raise MaxWorkers or Capacity",
			rate, most, test.MaxWorkers, test.Capacity)
	}
}

func (v *validator) kill(at *place, test *domain.LoadTest, duration int) {
	v.within(at.field("Kill"), int64(test.Kill), 0, domain.MaxInstances)
	at = at.field("KillAt")
	if test.Kill == 0 {
		if test.KillAtSeconds != 0 {
			v.fault(at, "needs Kill, the number of instances to kill")
		}
		return
	}
	test.KillAtSeconds = number(at, test.KillAtSeconds, duration/2)
	if duration > 0 && (test.KillAtSeconds < 1 || test.KillAtSeconds >= duration) {
		v.fault(at, "must be at least 1s, and less than the Duration of %s, not %s", spellSeconds(duration), spellSeconds(test.KillAtSeconds))
	}
}

func (v *validator) request(at *place, keys *loadKeys) domain.LoadRequest {
	respell(&keys.Method, httpMethods)
	r := domain.LoadRequest{
		Method: cmp.Or(keys.Method, "GET"), Path: cmp.Or(strings.TrimSpace(keys.Path), "/"), Body: []byte(keys.Body),
		TimeoutSeconds: float64(keys.Timeout), TLS: keys.TLS,
	}
	if !httpguts.ValidHeaderFieldName(r.Method) || strings.EqualFold(r.Method, "connect") { // a method is spelt as a header's name is
		v.fault(at.field("Method"), "must be a method such as GET or POST, not %s", quote(r.Method))
	}
	if _, err := url.ParseRequestURI(r.Path); !strings.HasPrefix(r.Path, "/") {
		v.fault(at.field("Path"), "must start with /, as /health?full=1 does: requests go only to the service's endpoint")
	} else if err != nil || strings.ContainsFunc(r.Path, func(r rune) bool { return r == '#' || unicode.IsSpace(r) }) {
		v.fault(at.field("Path"), "is not a valid path: write a space as %%20, # as %%23 and %% as %%25")
	}
	if r.TimeoutSeconds == 0 && !at.field("Timeout").given() {
		r.TimeoutSeconds = domain.DefaultLoadTimeout
	}
	if !(r.TimeoutSeconds >= minRequestSeconds && r.TimeoutSeconds <= maxRequestSeconds) {
		v.fault(at.field("Timeout"), "must be from 1ms to %s, not %gs", spellSeconds(maxRequestSeconds), r.TimeoutSeconds)
	}
	for i, line := range keys.Headers {
		r.Headers = append(r.Headers, v.header(at.field("Headers").item(i), line))
	}
	return r
}

// header gives a line its one spelling. A fault does not show its value, which may be a credential.
func (v *validator) header(at *place, line string) string {
	name, value, ok := strings.Cut(line, ":")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	switch lower := strings.ToLower(name); {
	case !ok || !httpguts.ValidHeaderFieldName(name):
		v.fault(at, `must be a line such as "Accept: text/html", with no space in the name`)
	case !httpguts.ValidHeaderFieldValue(value):
		v.fault(at, "the value of %s must be one line, with no control character", quote(name))
	case slices.Contains([]string{"content-length", "transfer-encoding", "trailer", "upgrade"}, lower):
		v.fault(at, "%s cannot be set: each request is plain HTTP/1.1, with the length of its body", quote(name))
	case lower == "host" && (value == "" || !httpguts.ValidHostHeader(value)):
		v.fault(at, "Host must be a name such as shop.example.com, not %s", quote(value))
	}
	return name + ": " + value
}

// headerLines may be one line, a map, or a list of either, since YAML reads "- Accept: text/html" as a map.
type headerLines []string

func (d decoder) headers(at *place, from *node) (lines headerLines) {
	switch from.kind {
	case listNode:
		for i, item := range from.items {
			lines = append(lines, d.headers(at.item(i), item)...)
		}
	case mapNode:
		for _, m := range from.members {
			if !m.value.scalar() {
				d.fault(at.entry(m.key), "must be text, not %s", m.value)
			}
			lines = append(lines, m.key+": "+m.value.text)
		}
	default:
		lines = headerLines{from.text}
	}
	return lines
}
