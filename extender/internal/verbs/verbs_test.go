package verbs

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/extender/internal/gas"
	"serviced/extender/internal/ledger"
)

// cluster has nodes with two cards of 8 bytes: empty, half (4 are taken of one), full, and keen, which prefers a card.
func cluster() http.Handler {
	l := ledger.New()
	for name, taken := range map[string][]int64{"empty": {0, 0}, "half": {4, 0}, "full": {8, 8}, "keen": {0, 0}} {
		labels := map[string]string{gas.Prefix + "gpu-numbers": "0.1"}
		if name == "keen" {
			labels["telemetry.aware.scheduling.heat/gas-prefer-gpu"] = "card1"
		}
		l.SetNode(name, gas.Node{Labels: labels, Allocatable: gas.Resources{"i915": 200, "memory.max": 16}})
		l.SetPod(gas.Pod{Name: name, UID: name, Node: name, Annotations: map[string]string{"gas-container-cards": "card0|card1"}, Containers: []gas.Container{
			{Requests: gas.Resources{"memory.max": taken[0]}}, {Requests: gas.Resources{"memory.max": taken[1]}},
		}})
	}
	return Handler(l, nil, slog.New(slog.DiscardHandler))
}

func asking(memory string) string {
	return `{"pod":{"spec":{"containers":[{"name":"a","resources":{"requests":{"gpu.intel.com/i915":"1","gpu.intel.com/memory.max":"` + memory + `"}}}]}},`
}

func TestRepliesOnTheWire(t *testing.T) {
	for name, c := range map[string]struct {
		verb, body, want string
		status           int
	}{
		"names":       {"filter", asking("4") + `"NodeNames":["half","full"]}`, `"NodeNames":["half"],"FailedNodes":{"full":"it needs 1 card with 4 of memory`, 200},
		"whole nodes": {"filter", asking("4") + `"nodes":{"items":[{"metadata":{"name":"full"}},{"metadata":{"name":"half"}}]}}`, `"items":[{"metadata":{"name":"half"}`, 200},
		"preferred":   {"filter", asking("4") + `"nodenames":["half","keen"]}`, `"NodeNames":["keen"],"FailedNodes":{"half":"another node has room`, 200},
		"a stranger":  {"filter", asking("4") + `"NodeNames":["new"]}`, `"NodeNames":[],"FailedNodes":{"new":"the extender has not seen`, 200},
		"no cards":    {"filter", `{"Pod":{},"NodeNames":["full","new"]}`, `"NodeNames":["full","new"]`, 200},
		"overflow":    {"filter", asking("1e30") + `"NodeNames":["half"]}`, `"FailedAndUnresolvableNodes":{"half":"container a asks for an amount`, 200},
		"no pod":      {"filter", `{}`, `"Error":"the request has no Pod"`, 200},
		"no nodes":    {"filter", `{"Pod":{}}`, `"Error":"the request has neither`, 200},
		"scores":      {"prioritize", asking("4") + `"NodeNames":["empty","half","full"]}`, `[{"Host":"empty","Score":4},{"Host":"half","Score":8},{"Host":"full","Score":0}]`, 200},
		"no scores":   {"prioritize", `null`, "has no Pod", 400},
		"half a bind": {"bind", `{"PodName":"a"}`, `{"Error":"the request needs`, 200},
		"not JSON":    {"bind", `{`, "read the request", 400},
		"no verb":     {"preempt", `{}`, "not found", 404},
	} {
		request, reply := httptest.NewRequest(http.MethodPost, "/scheduler/"+c.verb, strings.NewReader(c.body)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/json")
		cluster().ServeHTTP(reply, request)
		assert.Equal(t, c.status, reply.Code, name)
		assert.Contains(t, reply.Body.String(), c.want, name)
	}
}

func TestAFormThatABrowserCouldSendIsRefused(t *testing.T) {
	request, reply := httptest.NewRequest(http.MethodPost, "/scheduler/bind", strings.NewReader("{}")), httptest.NewRecorder()
	request.Header.Set("Content-Type", "text/plain")
	cluster().ServeHTTP(reply, request)
	assert.Equal(t, http.StatusUnsupportedMediaType, reply.Code)
}
