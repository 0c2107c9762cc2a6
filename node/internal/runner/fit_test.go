package runner

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestReportAlwaysFits(t *testing.T) {
	at := time.Date(2030, 1, 2, 3, 4, 5, 123456789, time.UTC)
	quiet := domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy, ContainerID: strings.Repeat("f", 64), StartedAt: at}
	wordy := domain.InstanceReport{
		State: domain.InstanceStarted, Health: domain.Unhealthy, ContainerID: quiet.ContainerID, StartedAt: at, Restarts: 1 << 40,
		LastExit: &domain.Exit{Code: 137, At: at, OutOfMemory: true}, Checks: map[string]domain.CheckStatus{},
		Message: clip("crash loop: " + strings.Repeat(`<é"`, 400)),
	}
	for i := range 20 {
		wordy.Checks[fmt.Sprint("check-", i)] = domain.CheckFailed
	}
	for _, c := range []struct {
		idLength, wordy int
		message         string
	}{{25, 100, wordy.Message}, {25, 1000, "crash loop"}, {25, 2000, "crash loop"}, {151, 2000, ""}} {
		whole := domain.Report{Name: "host", Instances: map[string]domain.InstanceReport{}}
		for i := range 2 * domain.MaxHostInstances {
			key := fmt.Sprintf("%s-%d-%d", strings.Repeat("s", c.idLength), i, 1_000_000+i)
			if whole.Instances[key] = quiet; i < c.wordy {
				whole.Instances[key] = wordy
			}
		}
		fitted := fit(whole)
		encoded, err := json.Marshal(fitted)
		require.NoError(t, err)
		assert.LessOrEqual(t, len(encoded), maxReportBytes, c)
		for key, before := range whole.Instances {
			after := fitted.Instances[key]
			if before.Health == domain.Healthy {
				require.Equal(t, before, after)
				continue
			}
			require.True(t, strings.HasPrefix(after.Message, c.message), after.Message)
			before.Message, before.Checks, before.ContainerID = after.Message, after.Checks, after.ContainerID
			require.Equal(t, before, after)
		}
	}
}
