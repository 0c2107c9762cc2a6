package monitor

import (
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// timeBuckets go from half a millisecond to half a minute.
func timeBuckets() []float64 { return prometheus.ExponentialBuckets(0.0005, 4, 9) }

// CountRequests counts and times what next serves below /api/. Call it once.
// The time is that to the reply's header, so a stream that lasts an hour does not pass for a slow request.
func (r *Registry) CountRequests(next http.Handler) http.Handler {
	made := promauto.With(r.registry)
	requests := made.NewCounterVec(prometheus.CounterOpts{
		Name: "serviced_api_requests_total", Help: "Requests to the API that have ended.",
	}, []string{"method", "code"})
	waits := made.NewHistogramVec(prometheus.HistogramOpts{
		Name: "serviced_api_response_seconds", Help: "Time until the API began its reply.", Buckets: timeBuckets(),
	}, []string{"method"})
	counted := promhttp.InstrumentHandlerCounter(requests, promhttp.InstrumentHandlerTimeToWriteHeader(waits, next))
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if strings.HasPrefix(req.URL.Path, "/api/") {
			counted.ServeHTTP(w, req)
		} else {
			next.ServeHTTP(w, req)
		}
	})
}

// TimePlans returns what notes the time that a leader took to make a plan, and to write it. Call it once.
func (r *Registry) TimePlans() func(planning, writing time.Duration, err error) {
	made := promauto.With(r.registry)
	plans := made.NewHistogram(prometheus.HistogramOpts{
		Name: "serviced_plan_seconds", Help: "Time that this master took to make a plan.", Buckets: timeBuckets(),
	})
	commits := made.NewHistogram(prometheus.HistogramOpts{
		Name: "serviced_commit_seconds", Help: "Time that this master took to write a plan to the coordinator.", Buckets: timeBuckets(),
	})
	failures := made.NewCounter(prometheus.CounterOpts{
		Name: "serviced_commit_failures_total", Help: "Plans that could not be written, and were made again.",
	})
	return func(planning, writing time.Duration, err error) {
		plans.Observe(planning.Seconds())
		commits.Observe(writing.Seconds())
		if err != nil {
			failures.Inc()
		}
	}
}
