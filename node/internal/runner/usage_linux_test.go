package runner

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/node/internal/meter"
)

const hogMemory = 20 << 20

// hog holds 20 MiB, which three forked workers share, and burns CPU in a child that ends.
const hog = `big=$(head -c 20971520 /dev/zero | tr '\0' x); for i in 1 2 3; do (sleep 3600; :) & done
	sh -c 'ulimit -t 1; while :; do :; done'; echo ready; wait`

func (h *host) reading(key string) (reading meter.Reading) {
	h.eventually("it is read", func() (ok bool) {
		reading, ok = h.runner.Read(h.t.Context(), h.runner.Census())[key]
		return ok
	})
	return reading
}

func TestInstancesAreMeasuredApart(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		busy, idle := h.add(domain.InstanceSpec{Index: 3, Command: hog}), h.add(command(forever))
		h.awaitOutput(busy, "ready")
		much, little := h.reading(busy), h.reading(idle)
		assert.Greater(t, much.CPU, 900*time.Millisecond)
		assert.Less(t, little.CPU, much.CPU)
		assert.Greater(t, much.Memory, domain.Bytes(hogMemory))
		assert.Less(t, much.Memory-little.Memory, domain.Bytes(3*hogMemory), "what workers share counts once")
		assert.Positive(t, little.Memory)
		assert.Equal(t, Name{"test/App/Web Server", 3}, h.runner.Census().Names[busy])

		h.order(busy, domain.OrderStop)
		h.await(busy, domain.InstanceStopped)
		assert.NotContains(t, h.runner.Read(t.Context(), h.runner.Census()), busy)
	})
}

func TestTheEngineIsAskedForFiguresOnlyIfTheCgroupIsHidden(t *testing.T) {
	var hidden atomic.Bool
	var asked atomic.Int64
	pid := regexp.MustCompile(`"Pid":\d+`)
	proxyEngine(t, dockerEngine(t), func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/stats") {
			asked.Add(1)
		}
		if !hidden.Load() || !strings.HasSuffix(r.URL.Path, "/json") {
			engine.ServeHTTP(w, r)
			return
		}
		reply := httptest.NewRecorder()
		engine.ServeHTTP(reply, r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(reply.Code)
		_, _ = w.Write(pid.ReplaceAll(reply.Body.Bytes(), []byte(`"Pid":1`)))
	})
	h := newHost(t, domain.RuntimeDocker)
	key := h.add(command(forever))
	h.await(key, domain.InstanceStarted)
	direct := h.reading(key)
	assert.Zero(t, asked.Load())

	hidden.Store(true)
	h.halt()
	h.boot()
	told := h.reading(key)
	assert.Positive(t, asked.Load())
	assert.GreaterOrEqual(t, told.CPU, direct.CPU)
	assert.Positive(t, told.Memory)
}
