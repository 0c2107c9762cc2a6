package template_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/template"
)

const workerGroup = "Name: w, Command: c, Workers: {Capacity: 5, Max: 3}"

func withChildren(keys string) []byte {
	return []byte("Name: a\nServices: [{Name: a, Services: [{" + keys + "}]}]")
}

func TestWorkerGroup(t *testing.T) {
	content := withChildren("Name: back, Services: [{" + workerGroup + "}]}, {Name: web, Command: c, Instances: 1, DependsOn: back")
	_, warnings, err := template.Parse("a.yaml", content)
	require.NoError(t, err)
	assert.Empty(t, warnings)
	app := mustDeploy(t, content)
	assert.Empty(t, template.NewTree(app).Dependencies("s4"))

	group := &app[2]
	requireRoundTrip(t, group)
	group.Hostname = "{{if eq .InstanceID 2}}a b{{end}}"
	requireOneFault(t, template.NewTree(app).Check(), "instance 2")
	group.Instances = 1
	requireOneFault(t, template.ValidateService(group), "Instances: cannot go with Workers")
}

func TestParseRefusesWorkerGroupsThatCannotWork(t *testing.T) {
	for keys, want := range map[string]string{
		"Name: w, Command: c, Workers: {Max: 1}":                        "Workers.Capacity: is required",
		"Name: w, Command: c, Workers: {Capacity: 1, Max: 1001}":        "Workers.Max: must be from 1 to 1000",
		"Name: w, Workers: {Capacity: 1, Max: 1}":                       "Workers: needs an ImageID or a Command",
		workerGroup + ", Instances: 1":                                  "Instances: cannot go with Workers",
		workerGroup + ", EveryHost: true":                               "EveryHost: cannot go with Workers",
		workerGroup + ", Gang: {}":                                      "Gang: cannot go with Workers",
		workerGroup + ", Colocate: a":                                   "Colocate: cannot go with Workers",
		workerGroup + ", Update: {Canary: 1}":                           "Update.Canary: cannot go with Workers",
		workerGroup + ", ChangeOptions: [restartAllOnInstanceZeroDown]": "ChangeOptions: cannot go with Workers",
		workerGroup + "}, {Name: web, Command: c, DependsOn: w":         `"w" is a worker group`,
		"Name: g, Gang: {}, Services: [{" + workerGroup + "}]":          "Workers: cannot be in the gang",
		"Name: w, ImageID: docker.io/library/serviced-builtin:empty":    "is reserved",
	} {
		_, _, err := template.Parse("a.yaml", withChildren(keys))
		requireOneFault(t, err, want)
	}
}
