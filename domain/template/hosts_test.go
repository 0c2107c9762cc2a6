package template_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain/template"
)

func TestBadTolerationsClassesAndBestEffortNameTheirKeys(t *testing.T) {
	t.Parallel()
	const cannot = ": cannot go with BestEffort"
	for want, keys := range map[string][]string{
		"Tolerations[1]":        {`Tolerations: ["*", "a b"]`},
		"CPUClass: must be":     {"CPUClass: 101"},
		"Volumes" + cannot:      {"BestEffort: true", "Volumes: [{ResourcePath: data, ContainerPath: /data}]"},
		"Endpoints" + cannot:    {"BestEffort: true", "Endpoints: [{Name: www, Application: www, Purpose: export, PortNumber: 80, AddressConfig: {Port: 80, Protocol: tcp}}]"},
		"Colocate" + cannot:     {"BestEffort: true", "Colocate: pair"},
		"Apart" + cannot:        {"BestEffort: true", "Apart: all"},
		"MinAvailable" + cannot: {"BestEffort: true", "MinAvailable: 1"},
	} {
		_, _, err := template.Parse("app.yaml", withService(append(keys, "ImageID: x")...))
		assert.ErrorContains(t, err, want)
	}
}

func TestTurningBestEffortOnChangesTheShape(t *testing.T) {
	t.Parallel()
	services := mustDeploy(t, withService("ImageID: x"))
	before := template.NewTree(services).Shape(services[0].ID, 0)
	services[0].BestEffort = true
	assert.NotEqual(t, before, template.NewTree(services).Shape(services[0].ID, 0))
}
