package runner

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

// actAsLoadWorker prints its user and what its import says, and then waits to be stopped.
func actAsLoadWorker() {
	for ; ; time.Sleep(tick) {
		reply, err := http.Get("http://localhost:" + os.Getenv("SERVICED_IMPORT_DB")) //nolint:noctx // the process is killed
		if err != nil {
			continue
		}
		body, _ := io.ReadAll(reply.Body)
		_ = reply.Body.Close()
		fmt.Print(os.Getuid(), " ", string(body))
		time.Sleep(time.Hour)
	}
}

func TestFinishedTaskIsOnlyEverRemoved(t *testing.T) {
	s := situation{workKnown: true, surveyed: true, reachable: true, usable: true, assigned: true, traces: true, serving: true, finished: true}
	for _, s.running = range []bool{false, true} {
		s.order = domain.OrderRun
		for _, s.hopeless = range []bool{false, true} {
			assert.Equal(t, actionNone, decide(s))
		}
		s.order = domain.OrderStop
		assert.Equal(t, actionRemove, decide(s), "with no drain")
	}
}

func TestFailureIsClippedButNeverEmptied(t *testing.T) {
	res := resultOf(instance.Status{Outcome: &domain.Outcome{Failure: "\x1b" + strings.Repeat("<", 9000)}})
	assert.LessOrEqual(t, jsonSize(res.Outcome.Failure), domain.MaxMessageBytes+len(`""`))
	assert.NotContains(t, res.Outcome.Failure, "\x1b")

	whole := res.Outcome
	short := shorten("key", domain.InstanceReport{Outcome: &res.Outcome}, 0).Outcome
	assert.NotEmpty(t, short.Failure)
	assert.LessOrEqual(t, len(short.Failure), shortFailure)
	assert.Equal(t, whole, res.Outcome)
	assert.Equal(t, &domain.Outcome{}, shorten("key", domain.InstanceReport{Outcome: &domain.Outcome{}}, 0).Outcome)
}

func TestATaskWhoseSupervisorRanOutOfMemorySaysSo(t *testing.T) {
	for _, c := range []struct {
		outOfMemory bool
		told, want  string
	}{
		{true, "killed", "it " + ranOutOfMemory},
		{false, "killed", "killed"},
		{true, "", ""},
	} {
		s := &slot{unit: &driver.Unit{Running: true}, status: instance.Status{UnderWay: 1}}
		s.observe(&driver.Unit{Exit: &domain.Exit{Code: 137, OutOfMemory: c.outOfMemory}}, 0)
		s.observe(nil, 0)
		s.observe(&driver.Unit{Running: true}, 0)
		s.status = instance.Status{Outcome: &domain.Outcome{Failure: c.told}}
		assert.Equal(t, c.want, s.toldResult().Outcome.Failure)
	}
}
