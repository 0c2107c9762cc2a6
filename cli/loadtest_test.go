package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

func TestARefusedLoadTestNamesFlags(t *testing.T) {
	_, err := template.LoadJob(
		domain.LoadTest{Service: "web", MaxWorkers: 2, Kill: 1, KillAtSeconds: 9},
		domain.LoadRequest{Method: "Rate: Capacity", Headers: []string{"Upgrade: h2c"}}, 3000, 5, nil)
	require.Error(t, err)
	err = inLoadTestFlags(err)
	assert.Equal(t, domain.Invalid, domain.KindOf(err))
	assert.EqualError(t, err, `--rate: 3000 is above the 2000 that 2 workers of --worker-capacity 1000 can send: raise --max-workers or --worker-capacity
--kill-at: must be at least 1s, and less than the --duration of 5s, not 9s
--method: must be a method such as GET or POST, not "Rate: Capacity"
--header: "Upgrade" cannot be set: each request is plain HTTP/1.1, with the length of its body`)
}

func TestRequestsThatWereNotTimedHaveNoLatency(t *testing.T) {
	assert.Contains(t, measuredFacts(api.Job{}, &domain.Measurements{Requests: 3}), fact{"Latency", "not measured"})
}
