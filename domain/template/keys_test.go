package template_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

func TestSpecOfShortForms(t *testing.T) {
	content := withService("ImageID: app", "Entrypoint: [/init]", "Args: [--shard, '{{.InstanceID}}', '', 5]", "WorkingDir: /srv", "StopSeconds: 5",
		"Secrets: [db-password, {Name: token, Variable: TOKEN}]", "RAMCommitment: 200M", "RAMThreshold: 50", "Constraints: disk=ssd",
		"Update: {order: Stop-First, AutoRevert: no}", "Snapshot: {Pause: hold}", "Prereqs: [{Name: p, Script: 'test {{.InstanceID}}'}]",
		"HealthChecks:", "  tcp: {TCP: 5432}", "  exec: {Exec: [ping, '{{.Name}}'], Interval: 0.5, Timeout: -1, Tolerance: 4}",
		"  http:", "    HTTP: :{{plus 8080 .InstanceID}}/health")
	requireStable(t, mustParse(t, content))
	app := mustDeploy(t, content)
	requireRoundTrip(t, &app[0])
	assert.Equal(t, domain.UpdatePolicy{Order: domain.StopFirst, AutoRevert: new(false)}, app[0].Update)
	assert.Equal(t, []domain.Constraint{"disk=ssd"}, app[0].Constraints)
	spec, err := template.NewTree(app).Spec("s1", 1)
	require.NoError(t, err)
	assert.Equal(t, &domain.InstanceSpec{
		AppID: "s1", ServiceID: "s1", Path: "prod/web", Index: 1, Image: "app",
		Entrypoint: []string{"/init"}, Args: []string{"--shard", "1", "", "5"}, WorkingDir: "/srv", StopSeconds: 5,
		Secrets: []domain.Secret{
			{SecretUse: domain.SecretUse{Name: "db-password", File: "/run/secrets/db-password"}},
			{SecretUse: domain.SecretUse{Name: "token", Variable: "TOKEN"}},
		},
		HealthChecks: map[string]domain.HealthCheck{
			"tcp":  {TCP: "5432", Interval: 5, Timeout: 30, Tolerance: 2},
			"http": {HTTP: "http://localhost:8081/health", Interval: 5, Timeout: 30, Tolerance: 2},
			"exec": {Exec: []string{"ping", "web"}, Interval: 0.5, Timeout: 30, Tolerance: 4},
		},
		Prereqs: []domain.Prereq{{Name: "p", Script: "test 1"}}, Snapshot: domain.SnapshotHooks{Pause: "hold"}, MemoryThreshold: 100 << 20,
	}, spec)
}

func TestHTTPChecksBecomeURLs(t *testing.T) {
	for short, want := range map[string]string{
		"8080": "http://localhost:8080", "8080/a?b=c": "http://localhost:8080/a?b=c", "/a": "http://localhost/a",
		"localhost/a": "http://localhost/a", "[::1]:80/a": "http://[::1]:80/a", "https://localhost/a": "https://localhost/a",
	} {
		parsed := mustParse(t, withService("HealthChecks: {a: {HTTP: '"+short+"'}}"))
		assert.Equal(t, want, parsed.Services[0].HealthChecks["a"].HTTP)
	}
}

func TestParseRefusesKeysThatCannotWork(t *testing.T) {
	for keys, want := range map[string]string{
		"Args: [a]":                             "Args: needs an ImageID",
		"Args: a b":                             "Args: must be a list of words",
		"Entrypoint: [a]\n  Command: b":         "Entrypoint: cannot go with Command",
		"Entrypoint: ['']\n  ImageID: a":        "Entrypoint[0]: is blank",
		"WorkingDir: srv":                       "WorkingDir: must be an absolute path",
		"StopSeconds: -1":                       "StopSeconds: must be from 0 to 3600",
		"Secrets: ['..']":                       "Secrets[0].Name: the secret's name",
		"Secrets: [a/b]":                        "Secrets[0].Name: the secret's name",
		"Secrets: [A=hunter2]":                  "Secrets[0].Name: must be only a name",
		"Secrets: [a, a]":                       `Secrets[1].File: "/run/secrets/a" is also set by the secret "a"`,
		"Secrets: [{Name: a, File: b}]":         "Secrets[0].File: must be the absolute path",
		"Secrets: [{Name: a, Variable: A B}]":   "Secrets[0].Variable: must be a variable's name",
		"Constraints: ['a=']":                   `Constraints[0]: "a=" must be KEY=VALUE`,
		"Spread: a b":                           `Spread: "a b" cannot be part of a label`,
		"Update: {Order: soon}":                 "Update.Order: must be start-first or stop-first",
		"Update: {Canary: -1}":                  "Update.Canary: must be from 0",
		"HealthChecks: {a: {}}":                 `HealthChecks["a"]: needs one of`,
		"HealthChecks: {a: {TCP: 1, HTTP: 1}}":  `HealthChecks["a"]: has HTTP and TCP`,
		"HealthChecks: {a: {TCP: 70000}}":       `HealthChecks["a"].TCP: must be a port`,
		"HealthChecks: {a: {HTTP: health}}":     `HealthChecks["a"].HTTP: must be a port and a path`,
		"HealthChecks: {a: {HTTP: 'ftp://a/'}}": `HealthChecks["a"].HTTP: must be a port and a path`,
		"HealthChecks: {a: {Exec: ping}}":       `HealthChecks["a"].Exec: must be a list of words`,

		"Secrets: [{Name: a, Variable: A}]\n  Environment: [A=b]":        `Secrets[0].Variable: "A" is also set by Environment`,
		"Update: {Order: start-first}\n  Volumes: [{ContainerPath: /d}]": "Update.Order: start-first runs two copies at once, which a service with data",
		"Update: {Order: start-first}\n  OnDisconnect: fence":            `Update.Order: start-first runs two copies at once, which OnDisconnect "fence"`,
	} {
		t.Run(keys, func(t *testing.T) {
			_, _, err := template.Parse("app.yaml", withService(keys))
			requireOneFault(t, err, "app.yaml:5: Services[0]."+want)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestParseWarnsOfIdleKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"Command: a, EveryHost: true":                 "",
		"Command: a, EveryHost: true, Instances: 2":   "Instances: is ignored",
		"Command: a, Instances: 1, RAMThreshold: 100": "RAMThreshold: does nothing without",
		"Update: {Canary: 1}":                         "Update: does nothing here",
		"depends_on: [a]":                             "did you mean DependsOn?",
		"Update: {parallelism: 2}":                    "did you mean BatchSize?",
	} {
		_, warnings, err := template.Parse("app.yaml", []byte("Name: a\nServices: [{Name: a, "+keys+"}]"))
		require.NoError(t, err)
		if want == "" {
			assert.Empty(t, warnings)
		} else if assert.Len(t, warnings, 1, keys) {
			assert.Contains(t, warnings[0], want)
		}
	}
}

func TestCommandsAndActions(t *testing.T) {
	tree := template.NewTree(mustDeploy(t, withService("Commands: {migrate: {Command: 'up {{.Name}}'}}", "Actions: {dump: 'dump {{.InstanceID}}', b: c}")))
	command, err := tree.Command("s1", "migrate")
	require.NoError(t, err)
	assert.Equal(t, "up web", command.Command)
	action, err := tree.Action("s1", "dump", 2)
	require.NoError(t, err)
	assert.Equal(t, "dump 2", action)
	_, err = tree.Action("s1", "x", 0)
	assert.EqualError(t, err, `prod/web has no action "x": it has "b", "dump"`)
	_, err = tree.Command("s1", "x")
	assert.Equal(t, domain.NotFound, domain.KindOf(err))
}
