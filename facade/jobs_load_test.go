package facade_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/rpc"
)

func TestALoadTestThatAnOutageStretchedSaysSo(t *testing.T) {
	m := newMaster(t)
	m.deploy("prod", mill, true)
	h := m.addHost("a")
	m.schedule()
	id := m.submitJob("LoadTest: {Service: web, Endpoint: http, Rate: 10, Duration: 10s}").Job.ID
	job := m.awaitJob(id, func(j api.JobDetail) bool { return len(j.Instances) == 1 && j.Instances[0].Serial > 0 })
	worker := domain.Worker{Key: (&domain.Assignment{Service: id, Serial: job.Instances[0].Serial}).Key(), Run: 1}
	h.report.Instances[worker.Key] = domain.InstanceReport{State: domain.InstanceStarted, Registered: 1}
	h.tell()
	m.awaitJob(id, func(j api.JobDetail) bool { return j.State == domain.JobRunning })
	list, err := m.Members.Shares(m.ctx, h.id, rpc.SharesRequest{Worker: worker})
	require.NoError(t, err)
	require.Len(t, list.Shares, 1)
	assert.Positive(t, list.Shares[0].Offset)

	require.NoError(t, m.Members.ReportShare(m.ctx, h.id, rpc.ShareReport{
		Worker: worker, Share: list.Shares[0].ID, Offset: 60, Metrics: []domain.Metrics{{Elapsed: 10, Requests: 100}}, Finished: true,
	}))
	m.awaitJob(id, func(j api.JobDetail) bool {
		return len(j.Instances) == 1 && j.Instances[0].State == domain.InstanceStopping
	})
	h.report.Instances[worker.Key] = domain.InstanceReport{State: domain.InstanceStopped}
	h.tell()
	job = m.awaitJob(id, func(j api.JobDetail) bool { return j.State.Ended() })
	assert.Equal(t, domain.JobSucceeded, job.State)
	assert.Equal(t, "it fell short of the load that was asked for", job.Message)
	assert.Contains(t, job.Shortfall, "100% of the requests, at 14.3% of the rate")
}
