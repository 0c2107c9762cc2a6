package compose_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

func TestReadTakesRequestsForGPUs(t *testing.T) {
	devices := func(list string) string { return "deploy: {resources: {reservations: {devices: [" + list + "]}}}" }
	for _, c := range []struct {
		key     string
		want    domain.GPURequest
		warning string
	}{
		{"gpus: [{count: 2}]", domain.GPURequest{Count: 2}, ""},
		{"gpus: all", domain.GPURequest{Count: 1}, "each instance gets one"},
		{"gpus: [{count: 1}, {count: 2}]", domain.GPURequest{Count: 1}, "an earlier one is taken"},
		{devices("{driver: nvidia, count: 1, capabilities: [gpu]}"), domain.GPURequest{Count: 1, Models: []string{"nvidia"}}, ""},
		{devices("{capabilities: [gpu]}"), domain.GPURequest{Count: 1}, "each instance gets one"},
		{devices("{count: all, capabilities: [compute]}"), domain.GPURequest{Count: 1}, "each instance gets one"},
		{devices("{count: 0, capabilities: [gpu]}"), domain.GPURequest{}, ""},
		{devices(`{device_ids: ["0", "3"], capabilities: [gpu]}`), domain.GPURequest{Count: 2}, "serviced chooses"},
		{devices("{driver: cdi, count: 1, capabilities: [gpu]}"), domain.GPURequest{Count: 1}, "any vendor will do"},
		{devices("{count: 1, capabilities: [tpu]}"), domain.GPURequest{}, "only devices with the capability gpu"},
		{"x-serviced: {GPU: {Share: 0.5}}", domain.GPURequest{Share: 0.5}, ""},
		{"gpus: [{count: 2, driver: amd}]\n    x-serviced: {GPU: {Share: 0.5}}", domain.GPURequest{Count: 2, Share: 0.5, Models: []string{"amd"}}, ""},
	} {
		inProject(t, "compose.yaml", web(c.key))
		services, warnings := mustRead(t)
		assert.Equal(t, c.want, services[0].GPU, c.key)
		if c.warning == "" {
			assert.Empty(t, warnings, c.key)
		} else {
			assert.Contains(t, strings.Join(warnings, "\n"), c.warning, c.key)
		}
	}
}
