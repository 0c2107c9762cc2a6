package template_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

func withGPU(request string, more ...string) []byte {
	return withService(append([]string{"GPU: " + request, "ImageID: x"}, more...)...)
}

func TestAGPURequestHasItsDefaults(t *testing.T) {
	t.Parallel()
	for request, want := range map[string]domain.CardGrant{
		"{}":                           {},
		"{Count: 0}":                   {},
		"{Count: 2, SingleNUMA: true}": {Count: 2, CardUse: domain.CardUse{Milli: 1000}, SingleNUMA: true},
		"{Share: 0.001}":               {Count: 1, CardUse: domain.CardUse{Milli: 1}},
		"{Memory: 4G}":                 {Count: 1, CardUse: domain.CardUse{Memory: 4 << 30}},
		"{Models: [A100, amd]}":        {Count: 1, CardUse: domain.CardUse{Milli: 1000}, Models: "A100,amd"},
		"{Models: [4090]}":             {Count: 1, CardUse: domain.CardUse{Milli: 1000}, Models: "4090"},
	} {
		requireStable(t, mustParse(t, withGPU(request)))
		s := mustDeploy(t, withGPU(request))[0]
		requireRoundTrip(t, &s)
		assert.Equal(t, want, s.GPU.Terms(), request)
	}
}

func TestABadGPURequestNamesItsKeyAndCause(t *testing.T) {
	t.Parallel()
	for want, content := range map[string][]byte{
		"GPU.Count: must be":                 withGPU("{Count: 65}"),
		"-1":                                 withGPU("{Count: -1}"),
		"not 2; for more cards, set Count":   withGPU("{Share: 2}"),
		"GPU.Share: must be from 0.001 to 1": withGPU("{Share: 0.0001}"),
		"not -0.5":                           withGPU("{Share: -0.5}"),
		"GPU.Memory: must be above 0":        withGPU("{Memory: 0G}"),
		"lots":                               withGPU("{Memory: lots}"),
		"write several models as a list":     withGPU(`{Models: ["A100,H100"]}`),
		"GPU.Models[1]: must be part of":     withGPU(`{Models: [T4, ""]}`),
		"may have 40 characters":             withGPU("{Models: [" + strings.Repeat("x", 41) + "]}"),
		"may name 8 models, not 9":           withGPU("{Models: [a, b, c, d, e, f, g, h, i]}"),
		"GPU.SameCard: needs Colocate":       withGPU("{Share: 0.5, SameCard: true}"),
		"is for one card, but Count is 2":    withGPU("{Count: 2, Share: 0.5, SameCard: true}", "Colocate: video"),
		"GPU.SameCard: cannot share a whole": withGPU("{SameCard: true}", "Colocate: video"),
		"GPU: cannot go with BestEffort":     withGPU("{Count: 1}", "BestEffort: true"),
	} {
		_, _, err := template.Parse("app", content)
		requireOneFault(t, err, want)
		assert.ErrorContains(t, err, "app:5")
	}
}

func TestAMaskBesideAGPURequestIsWarnedOf(t *testing.T) {
	t.Parallel()
	const environment = "Environment: [A=CUDA_VISIBLE_DEVICES, CUDA_VISIBLE_DEVICES=1]"
	_, warnings, err := template.Parse("app", withGPU("{Count: 1}", environment))
	require.NoError(t, err)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "Environment[1]: CUDA_VISIBLE_DEVICES cannot choose a card")

	_, warnings, err = template.Parse("app", withGPU("{}", environment))
	require.NoError(t, err)
	assert.Empty(t, warnings)
}

func TestADoubtfulGPURequestIsWarnedOf(t *testing.T) {
	t.Parallel()
	for request, want := range map[string]string{
		"{Share: 0.3333}":    "0.3333 counts as 0.333",
		"{SingleNUMA: true}": "does nothing with one card",
		"{Memory: 8}":        "GPU.Memory",
	} {
		_, warnings, err := template.Parse("app", withGPU(request))
		require.NoError(t, err)
		assert.Contains(t, strings.Join(warnings, "\n"), want)
	}
}

func TestOnlyAnotherGPURequestChangesAnInstancesShape(t *testing.T) {
	t.Parallel()
	shape := func(request string) string {
		services := mustDeploy(t, withGPU(request))
		return template.NewTree(services).Shape(services[0].ID, 0)
	}
	assert.Equal(t, shape("{Count: 1}"), shape("{Share: 1}"))
	for _, other := range []string{"{}", "{Count: 2}", "{Share: 0.5}", "{Share: 1, Memory: 8G}", "{Models: [T4]}"} {
		assert.NotEqual(t, shape("{Count: 1}"), shape(other), other)
	}
}
