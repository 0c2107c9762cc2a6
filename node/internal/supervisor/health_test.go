package supervisor

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/node/internal/instance"
)

const timesOut = -1

// play gives a check's tries these exit codes, and returns the second of each, up to any that kills.
func play(t *testing.T, spec domain.HealthCheck, codes ...int) (h *health, seconds []int, killed bool) {
	h = newHealth(map[string]domain.HealthCheck{"c": spec}, 0)
	for _, code := range codes {
		now := h.checks[0].next
		require.Empty(t, h.due(now-1))
		require.Len(t, h.due(now), 1)
		seconds = append(seconds, int(now.Seconds()))
		if h.record(h.checks[0], outcome{code: code, timedOut: code == timesOut, what: fmt.Sprint(code)}, now) != "" {
			return h, seconds, true
		}
	}
	return h, seconds, false
}

func TestTimingAndKillCounts(t *testing.T) {
	limit, only28 := domain.HealthCheck{Interval: 3, KillCountLimit: 2}, domain.HealthCheck{Interval: 3, KillCountLimit: 2, KillExitCodes: []int{28}}
	for name, c := range map[string]struct {
		check          domain.HealthCheck
		codes, seconds []int
		killed         bool
	}{
		"eager until the first pass": {domain.HealthCheck{Interval: 60}, []int{1, 1, 0, 1, 1}, []int{0, 1, 2, 62, 122}, false},
		"extra tries do not count":   {limit, []int{1, 1, 1, 1, 1, 1, 1, 1}, []int{0, 1, 2, 3, 4, 5, 6}, true},
		"a pass resets":              {limit, []int{0, 1, 0, 1}, []int{0, 3, 6, 9}, false},
		"a timeout changes nothing":  {limit, []int{0, 1, timesOut, timesOut, 1}, []int{0, 3, 6, 9, 12}, true},
		"another code resets":        {only28, []int{0, 28, 1, 28, 28}, []int{0, 3, 6, 9, 12}, true},
	} {
		_, seconds, killed := play(t, c.check, c.codes...)
		assert.Equal(t, c.seconds, seconds, name)
		assert.Equal(t, c.killed, killed, name)
	}
}

func TestVerdicts(t *testing.T) {
	check := domain.HealthCheck{Interval: 10, Timeout: 10, Tolerance: 3}
	for name, c := range map[string]struct {
		codes   []int
		at      time.Duration
		verdict domain.Health
		message string
	}{
		"no result yet":        {nil, time.Minute, "", ""},
		"still starting":       {[]int{1}, 29 * time.Second, "", `the health check "c" fails: 1`},
		"never came up":        {[]int{1}, 30 * time.Second, domain.Unhealthy, `the health check "c" fails: 1`},
		"fails after a pass":   {[]int{0, 2}, 10 * time.Second, domain.Unhealthy, `the health check "c" fails: 2`},
		"within its Tolerance": {[]int{0}, time.Minute, domain.Healthy, ""},
		"beyond its Tolerance": {[]int{0}, 62 * time.Second, domain.Unhealthy, `the health check "c" is stuck, and gives no result`},
	} {
		h, _, _ := play(t, check, c.codes...)
		verdict, message := h.verdict(c.at)
		assert.Equal(t, c.verdict, verdict, name)
		assert.Equal(t, c.message, message, name)
	}
}

func TestProbes(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect to another host was followed") }))
	defer other.Close()
	mux := http.NewServeMux()
	mux.Handle("/away", http.RedirectHandler(other.URL, http.StatusFound))
	mux.Handle("/moved", http.RedirectHandler("/absent", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	server := httptest.NewTLSServer(mux)
	assert.True(t, probeHTTP(t.Context(), server.URL+"/away").ok())
	assert.Equal(t, "HTTP status 404", probeHTTP(t.Context(), server.URL+"/moved").String())
	assert.Equal(t, "no answer: too many redirects", probeHTTP(t.Context(), server.URL+"/loop").String())

	assert.True(t, probeTCP(t.Context(), other.Listener.Addr().String()).ok())
	server.Close()
	assert.Contains(t, probeTCP(t.Context(), server.Listener.Addr().String()).String(), "refused")
}

func TestQuotesHoldNoPartOfASecret(t *testing.T) {
	long := strings.Repeat("Z", 5000)
	quoter := instance.NewQuoter([]domain.Secret{{Value: []byte("ABCD\n")}, {Value: []byte("CDEF")}, {Value: []byte(long)}})
	padding := strings.Repeat("-", 198)
	for output, want := range map[string]string{
		"first\nlast ABCDEF!\r\n \n": "last [secret]!",
		"first\nunfinished":          "unfinished",
		padding + "ABCD and more":    padding + "[secret]...",
		"key " + long + long + "\n":  "key [secret]...",
	} {
		last := &lastLine{limit: quoter.Needs()}
		for _, b := range []byte(output) {
			_, _ = last.Write([]byte{b})
		}
		assert.Equal(t, want, last.quote(quoter))
	}
}
