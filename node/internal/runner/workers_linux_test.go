package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
	"serviced/internal/await"
	"serviced/internal/rpc"
	"serviced/internal/testbed"
)

// office stands in for the masters of workers. The uplink's lock guards it.
type office struct {
	*uplink
	shares  map[domain.Worker][]rpc.ListedShare
	reports []rpc.ShareReport
	// refusals is how many reports are still to fail.
	refusals int
}

func (h *host) openOffice() *office {
	o := &office{uplink: h.uplink, shares: map[domain.Worker][]rpc.ListedShare{}}
	h.halt()
	h.config.Masters = o
	h.boot()
	return o
}

func (o *office) Shares(ctx context.Context, request rpc.SharesRequest) (*rpc.ShareList, error) {
	for !await.Closed(ctx.Done()) {
		o.mu.Lock()
		list, changed := &rpc.ShareList{Tag: fmt.Sprint(o.version), Shares: o.shares[request.Worker]}, o.changed
		o.mu.Unlock()
		if list.Tag != request.Seen {
			return list, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (o *office) ReportShare(_ context.Context, report rpc.ShareReport) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.refusals--; o.refusals >= 0 {
		return domain.Errorf(domain.Unavailable, "no master answers")
	}
	o.reports = append(o.reports, report)
	return nil
}

func (o *office) give(key string, run int, shares ...rpc.ListedShare) {
	o.edit(func() { o.shares[domain.Worker{Key: key, Run: run}] = shares })
}

// heard is all the reports on a share, as one.
func (o *office) heard(id string) (all rpc.ShareReport) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, report := range o.reports {
		if report.Share == id {
			report.Metrics = slices.Concat(all.Metrics, report.Metrics)
			all = report
		}
	}
	return all
}

func (h *host) awaitFinish(o *office, id string) rpc.ShareReport {
	h.t.Helper()
	h.eventually(id+" is finished", func() bool { return o.heard(id).Finished })
	return o.heard(id)
}

func (h *host) awaitRegistered(key string, run int) {
	h.t.Helper()
	h.awaitReport(key, fmt.Sprint("registered as ", run), func(r domain.InstanceReport) bool { return r.Registered == run })
}

// oneShareWorker finishes its first share and exits at once. Told to stop, it fails the share "held" first.
const oneShareWorker = `
call() { path=$1; shift; busybox wget -Y off -qO- --header "Authorization: Bearer $SERVICED_WORKER_TOKEN" "$@" "$SERVICED_WORKER_URL/v1/$path"; }
trap 'call finish --post-data "{\"Share\": \"held\", \"Error\": \"stopped\"}"; exit' TERM
call register --post-data '{}'
until call 'orders?after=0' | grep '"start"'; do :; done | tee order
if grep -q held order; then sleep 3600 & echo holding; wait; fi
call finish --post-data '{"Share": "quick"}'`

func TestAWorkerOutlivesItsAgentAndLosesNoLastWords(t *testing.T) {
	_, err := testbed.Program("busybox", "busybox-static")
	testbed.Require(t, err)
	eachRuntime(t, func(t *testing.T, h *host) {
		o := h.openOffice()
		spec := domain.InstanceSpec{
			Command: oneShareWorker, Capacity: 7, Index: 4,
			HealthChecks: map[string]domain.HealthCheck{"has no token": {Script: `[ -z "$SERVICED_WORKER_TOKEN" ]`}},
		}
		if h.runtime == domain.RuntimeDocker {
			spec.RunAs, spec.WorkingDir = "nobody", "/tmp"
		}
		key := h.add(spec)
		h.awaitRegistered(key, 1)
		h.awaitOutput(key, `{"Capacity":7,"Index":4}`)
		h.awaitReport(key, "checked", func(r domain.InstanceReport) bool { return r.Checks["has no token"] == domain.CheckPassed })

		h.halt()
		assert.Equal(t, 1, h.boot().Instances[key].Registered)
		o.edit(func() { o.refusals = 1 })
		o.give(key, 1, rpc.ListedShare{ShareOrder: domain.ShareOrder{ID: "quick"}})
		h.eventually("the first run is over", func() bool { return h.last().Instances[key].Registered != 1 })
		assert.Equal(t, rpc.ShareReport{Worker: domain.Worker{Key: key, Run: 1}, Share: "quick", Finished: true}, o.heard("quick"))

		h.awaitRegistered(key, 2)
		o.give(key, 2, rpc.ListedShare{ShareOrder: domain.ShareOrder{ID: "held"}})
		h.awaitOutput(key, "holding")
		h.order(key, domain.OrderStop)
		h.awaitRegistered(key, 0)
		assert.Equal(t, "stopped", o.heard("held").Error)
		h.await(key, domain.InstanceStopped)
		h.runner.relays.mu.Lock()
		defer h.runner.relays.mu.Unlock()
		assert.Empty(t, h.runner.relays.stops)
	})
}

// exampleWorker is the spec of the example's group, and the example's job.
func exampleWorker(t *testing.T) (*domain.InstanceSpec, *domain.JobFile) {
	const dir = "../../../examples/workers"
	parsed, warnings, err := template.Compile(filepath.Join(dir, "workers.yaml"), nil)
	require.NoError(t, err)
	require.Empty(t, warnings)
	apps, err := template.Instantiate(parsed, template.Deployment{ID: "prod", PoolID: "default", NewID: func() string { return "group" }})
	require.NoError(t, err)
	spec, err := template.NewTree(apps[0]).Spec("group", 0)
	require.NoError(t, err)
	content, err := os.ReadFile(filepath.Join(dir, "job.yaml"))
	require.NoError(t, err)
	job, warnings, err := template.ParseJob("job.yaml", content)
	require.NoError(t, err)
	require.Empty(t, warnings)
	require.Equal(t, apps[0][0].Name, job.Group)
	return spec, job
}

func TestTheExampleWorker(t *testing.T) {
	t.Parallel()
	_, err := testbed.Program("python3", "python3")
	testbed.Require(t, err)
	spec, job := exampleWorker(t)
	h := newHost(t, domain.RuntimeProcess)
	o := h.openOffice()
	key := h.add(*spec)
	h.awaitRegistered(key, 1)

	endless := rpc.ListedShare{ShareOrder: domain.ShareOrder{ID: "endless", Amount: 1, Seconds: 3600}}
	o.give(key, 1, endless,
		rpc.ListedShare{ShareOrder: domain.ShareOrder{ID: "short", Amount: 3, Seconds: 0.2, Params: job.Params}},
		rpc.ListedShare{ShareOrder: domain.ShareOrder{ID: "bad", Amount: 1, Params: json.RawMessage(`{"Hash": "none"}`)}})
	assert.Contains(t, h.awaitFinish(o, "bad").Error, "unsupported")
	short := h.awaitFinish(o, "short")
	assert.Empty(t, short.Error)
	require.Len(t, short.Metrics, 1)
	assert.EqualValues(t, 3, short.Metrics[0].Successes)
	assert.Equal(t, 0.2, short.Metrics[0].Elapsed)

	assert.False(t, o.heard("endless").Finished)
	endless.Stop = true
	o.give(key, 1, endless)
	assert.Empty(t, h.awaitFinish(o, "endless").Error)
	assert.Equal(t, 1, h.last().Instances[key].Registered)
}
