package template_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain/template"
)

func TestPriorityAndMinAvailableAreKept(t *testing.T) {
	t.Parallel()
	content := withService("Priority: -1000000", "MinAvailable: 1", "ImageID: x")
	requireStable(t, mustParse(t, content))
	s := mustDeploy(t, content)[0]
	requireRoundTrip(t, &s)
	assert.Equal(t, []int{-1_000_000, 1}, []int{s.Priority, s.MinAvailable})
}

func TestABadPriorityNamesItsKeyAndCause(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]string{
		"Priority: 1000001":  "Priority: must be",
		"Priority: -1000001": "Priority: must be",
		"Priority: high":     "Priority: ",
		"Priority: 1.5":      "Priority: ",
		"MinAvailable: -1":   "MinAvailable: must be",
		"MinAvailable: 50%":  "MinAvailable: ",
	} {
		_, _, err := template.Parse("t.yaml", withService(key))
		requireOneFault(t, err, want)
	}
}
