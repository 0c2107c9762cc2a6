package template_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

func TestLogConfigsAreEvaluatedForEachInstance(t *testing.T) {
	services := mustDeploy(t, withService("Command: serve", "Instances: 2", `LogConfigs: [
      {Path: "/var/log//app-{{.InstanceID}}*.log", Type: app, LogTags: [{Name: shard, Value: "s{{.InstanceID}}"}]},
      {Path: "{{if eq .InstanceID 0}}/first.log{{end}}"}]`))
	id := services[len(services)-1].ID
	spec, err := template.NewTree(services).Spec(id, 1)
	require.NoError(t, err)
	assert.Equal(t, []domain.LogFiles{{Glob: "/var/log/app-1*.log", Type: "app", Tags: map[string]string{"shard": "s1"}}}, spec.Logs)

	before := template.NewTree(services).Shape(id, 0)
	services[len(services)-1].LogConfigs[1].Type = "other"
	assert.NotEqual(t, before, template.NewTree(services).Shape(id, 0), "an edit must reach the instances")
}

func TestBadLogConfigs(t *testing.T) {
	for config, want := range map[string]string{
		`{Path: app.log}`:      "LogConfigs[0].Path: must be an absolute path or pattern",
		`{Path: "/log/[a"}`:    "must be an absolute path or pattern",
		`{Path: /log/../../x}`: "may not hold ..",
		`{Path: /a, Type: ` + strings.Repeat("t", 256) + `}`:              "Type: must be at most 255 bytes long",
		`{Path: /a, LogTags: [` + strings.Repeat("{Name: a},", 17) + `]}`: "LogTags: may have at most 16 entries",
		strings.Repeat("{Path: /a},", 65):                                 "LogConfigs: may have at most 64 entries",
	} {
		parsed, _, err := template.Parse("app.yaml", withService("LogConfigs: ["+config+"]"))
		if err == nil {
			_, err = template.Instantiate(parsed, deployment())
		}
		requireOneFault(t, err, want)
	}
}
