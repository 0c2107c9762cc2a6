package compose_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/compose"
	"serviced/domain/template"
)

// inProject writes pairs of names and contents into a directory named shop, and enters it.
func inProject(t *testing.T, files ...string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "Shop")
	require.NoError(t, os.Mkdir(dir, 0o755))
	t.Chdir(dir)
	t.Setenv("COMPOSE_PROJECT_NAME", "")
	for i := 0; i < len(files); i += 2 {
		require.NoError(t, os.WriteFile(files[i], []byte(files[i+1]), 0o644))
	}
}

// web is a file of one service, whose given keys start on line 4.
func web(keys ...string) string {
	return "services:\n  web:\n    image: nginx\n    " + strings.Join(keys, "\n    ") + "\n"
}

func mustRead(t *testing.T) (services []domain.Definition, warnings []string) {
	t.Helper()
	read, warnings, err := compose.Read(".")
	require.NoError(t, err)
	printed, err := json.Marshal(read)
	require.NoError(t, err)
	again, _, err := template.Parse("printed.json", printed)
	require.NoError(t, err)
	require.Equal(t, read, again)
	return read.Services[0].Services, warnings
}

func TestReadHonoursKeys(t *testing.T) {
	inProject(t, "app.conf", "a\r\n", "web.env", "A=file\nB=file\n", "compose.yaml", `
version: "3.8"
services:
  db: {image: postgres, deploy: {mode: global}, mem_limit: 1g, mem_reservation: 10000001, restart: always}
  web:
    image: nginx:1.27
    entrypoint: [/init]
    command: serve --title "a b"
    environment: {A: own, N: 5, LEFT_OUT: }
    env_file: [web.env, {path: absent.env, required: false}]
    user: "1000:1000"
    working_dir: /srv
    hostname: front
    privileged: true
    stop_grace_period: 1m30s
    cpu_shares: 512
    oom_kill_disable: true
    oom_score_adj: -5
    depends_on: [db]
    healthcheck: {test: curl localhost, interval: 1500ms, timeout: 3s}
    configs: [{source: app, target: /etc/app.conf, uid: "5", gid: "6", mode: 0640}, motd]
    secrets: [token, {source: key, target: tls.key, mode: "0400"}]
    deploy:
      replicas: 3
      resources: {limits: {memory: 512M}, reservations: {cpus: "0.1", memory: 256M}}
      placement:
        constraints: [node.labels.disk == ssd, node.hostname!=old]
        preferences: [spread: node.labels.rack]
        max_replicas_per_node: 1
      update_config: {parallelism: 2, order: start-first, failure_action: pause, monitor: 1m500ms}
configs:
  app: {file: app.conf}
  motd: {content: hi}
secrets:
  token: {external: true}
  key: {external: true, name: prod-key}
`)
	services, warnings := mustRead(t)
	assert.Equal(t, []domain.Definition{{
		Instances: domain.InstanceLimits{Default: 1},
		Settings:  domain.Settings{Name: "db", ImageID: "postgres", Launch: "auto", EveryHost: true, MemoryLimit: 1 << 30, RAMCommitment: "10000001"},
	}, {
		Instances: domain.InstanceLimits{Default: 3},
		Settings: domain.Settings{
			Name: "web", ImageID: "nginx:1.27", Launch: "auto", Entrypoint: []string{"/init"}, Args: []string{"serve", "--title", "a b"},
			Environment: []string{"A=own", "B=file", "N=5"}, RunAs: "1000:1000", WorkingDir: "/srv", Hostname: "front", Aliases: []string{"front"}, Privileged: true,
			StopSeconds: 90, CPUShares: 512, OomKillDisable: true, OomScoreAdj: -5, DependsOn: []string{"db"},
			HealthChecks: map[string]domain.HealthCheck{"healthcheck": {Script: "curl localhost", Interval: 1.5, Timeout: 3}},
			ConfigFiles: map[string]domain.ConfigFile{
				"/etc/app.conf": {Filename: "/etc/app.conf", Content: "a\r\n", Owner: "5:6", Permissions: "0640"},
				"/motd":         {Filename: "/motd", Content: "hi", Permissions: "0444"},
			},
			Secrets: []domain.SecretUse{
				{Name: "token", File: "/run/secrets/token", Permissions: "0444"},
				{Name: "prod-key", File: "/run/secrets/tls.key", Permissions: "0400"},
			},
			MemoryLimit: 512 << 20, RAMCommitment: "256M", CPUCommitment: 0.1,
			Constraints: []domain.Constraint{"disk=ssd", "host!=old"}, Spread: "rack", HostPolicy: domain.StrategyRequireSeparate,
			Update: domain.UpdatePolicy{BatchSize: 2, Order: domain.StartFirst, WatchSeconds: 61, AutoRevert: new(false)},
		},
	}}, services)
	assert.Equal(t, []string{
		"compose.yaml:22: services.web.secrets[0]: only names a secret: its value is set with `serviced secret set token`",
		"compose.yaml:22: services.web.secrets[1]: only names a secret: its value is set with `serviced secret set prod-key`",
	}, warnings)
}

func TestReadNamesWhatItIgnores(t *testing.T) {
	for key, want := range map[string]string{
		`ports: ["80"]`:                                  "ports: 80/tcp is NOT published: no port is picked",
		`ports: ["1:1/sctp"]`:                            "ports: 1/sctp is NOT published",
		`volumes: ["./d:/data"]`:                         "volumes[0]: is NOT mounted",
		"network_mode: host":                             "network_mode: is ignored: each container is on",
		`expose: ["53/udp"]`:                             "expose: 53/udp CANNOT be reached by name",
		"command: sh -c 'until nc -vz db 1; do :; done'": "command: seems to wait for a port",
		"build: .":                                       "build: is ignored: nothing is built",
		"labels: {a: b}":                                 "labels: is ignored",
		"cap_add: [NET_ADMIN]":                           "cap_add: is ignored",
		`restart: "no"`:                                  "restart: is ignored: an instance that exits",
		"teleport: {to: mars}":                           "teleport: is ignored: it is not a Compose key",
		"<<: {teleport: 1}":                              "teleport: is ignored: it is not a Compose key",
		`entrypoint: ""`:                                 "entrypoint: is ignored",
		"command: []":                                    "command: is ignored",

		"healthcheck: {interval: 5s}":                              "healthcheck: is ignored: it has no test",
		"healthcheck: {test: [CMD, ok], retries: 3}":               "healthcheck.retries: is ignored",
		"deploy: {update_config: {delay: 5s}}":                     "deploy.update_config.delay: is ignored",
		"deploy: {update_config: {hurry: true}}":                   "deploy.update_config.hurry: is ignored",
		"deploy: {update_config: {failure_action: continue}}":      "deploy.update_config.failure_action: is ignored",
		"deploy: {resources: {limits: {cpus: 1}}}":                 "deploy.resources.limits.cpus: is ignored: processor time",
		"deploy: {placement: {constraints: [node.role==manager]}}": "deploy.placement.constraints[0]: is ignored",
		"deploy: {placement: {preferences: [spread: node.id]}}":    "deploy.placement.preferences[0]: is ignored",
		"deploy: {placement: {max_replicas_per_node: 2}}":          "deploy.placement.max_replicas_per_node: is ignored",
		"deploy: {restart_policy: {condition: none}}":              "deploy.restart_policy.condition: is ignored",
		"deploy: {mode: replicated-job}":                           "deploy.mode: is ignored",
		"deploy: {x-serviced: {Spread: rack}}":                     "deploy.x-serviced: is ignored here",
		"x-serviced: {Sprxad: rack}":                               "x-serviced.Sprxad: unknown key, ignored: did you mean Spread?",

		"depends_on: {db: {condition: service_completed_successfully}}\n  db: {image: db}": "depends_on.db: is ignored",
		"configs: [c]\nconfigs: {c: {external: true}}":                                     "configs[0]: is ignored: the config c is external",
	} {
		t.Run(want, func(t *testing.T) {
			inProject(t, "compose.yaml", web(key, ""))
			_, warnings := mustRead(t)
			require.Len(t, warnings, 1)
			assert.Contains(t, warnings[0], "compose.yaml:4: services.web."+want)
		})
	}
}

func TestReadRefuses(t *testing.T) {
	for content, want := range map[string]string{
		"":                                 "compose.yaml: the file is empty",
		"- a":                              "compose.yaml:1: a Compose file must be a map",
		"name: a":                          "services: has no service to run",
		"services:\n  web:\n    build: .":  "compose.yaml:2: services.web.image: is required, as serviced builds nothing",
		"services:\n\tweb: {}":             "compose.yaml:2: not valid YAML: indent with spaces",
		"Services:\n  web: {image: a}":     "compose.yaml:1: Services: keys are in lower case in a Compose file: write services",
		"include: [oci://localhost/app:1]": "read only local files",
		web("\ndb:\n  image: db"):          "compose.yaml:5: db: looks like a service",
		web("deploy: {Replicas: 2}"):       "compose.yaml:4: services.web.deploy.Replicas: keys are in lower case",
		web("X-Serviced: {}"):              "compose.yaml:4: services.web.X-Serviced: keys are in lower case",
		web("enviroment: [A=b]"):           "compose.yaml:4: services.web.enviroment: is not a Compose key: did you mean environment?", //nolint:misspell // The slip under test.
		web("image: again"):                `line 4: mapping key "image" already defined`,
		web("user: [a]"):                   "compose.yaml:4: services.web.user must be a string",
		web("user: ${NEEDED:?name one}"):   "compose.yaml:4: error while interpolating services.web.user: required variable NEEDED",
		web("depends_on: [db]"):            `compose.yaml:2: service "web" depends on undefined service "db"`,
		web("depends_on: [web]"):           "cycle",
		web("env_file: absent"):            "compose.yaml:4: services.web.env_file: there is no file",
		web("mem_limit: 1k"):               "compose.yaml:4: services.web.mem_limit: must be 0, or from 6M",
		web("working_dir: srv"):            "compose.yaml:4: services.web.working_dir: must be an absolute path",
		web("x-serviced: yes"):             "compose.yaml:4: services.web.x-serviced: must be a map",

		web("x-serviced:", "  HealthChecks:", "    up: {TCP: 0}"): `compose.yaml:6: services.web.x-serviced.HealthChecks["up"].TCP: must be a port`,
		web("x-serviced: {DependsOn: db}"):                        `compose.yaml:4: services.web.x-serviced.DependsOn[0]: the application has no service "db"`,
		web("configs: [c]\nconfigs: {c: {file: .}}"):              "compose.yaml:5: configs.c.file: ",
	} {
		t.Run(want, func(t *testing.T) {
			inProject(t, "compose.yaml", content)
			read, _, err := compose.Read("compose.yaml")
			require.ErrorContains(t, err, want)
			assert.Contains(t, err.Error(), "compose.yaml")
			assert.Equal(t, domain.Invalid, domain.KindOf(err))
			assert.Nil(t, read)
		})
	}
}

func TestBracesStayLiteral(t *testing.T) {
	const text = `{{.State}} {{{ "{{"`
	quoted := strconv.Quote(text)
	inProject(t, "compose.yaml", web("command: ["+quoted+"]", "environment: {A: "+quoted+"}", "healthcheck: {test: "+quoted+"}",
		"configs: [c]\nconfigs: {c: {content: "+quoted+"}}"))
	read, _, err := compose.Read(".")
	require.NoError(t, err)
	spec, err := template.NewTree(deploy(t, read, "s")).Spec("s2", 0)
	require.NoError(t, err)
	assert.Equal(t, "prod/shop/web", spec.Path)
	assert.Equal(t, []string{text, "A=" + text, text, text},
		[]string{spec.Args[0], spec.Environment[0], spec.HealthChecks["healthcheck"].Script, spec.Files[0].Content})
}

func TestVariablesAndProfiles(t *testing.T) {
	var log bytes.Buffer
	logrus.SetOutput(&log)
	defer logrus.SetOutput(os.Stderr)
	inProject(t, ".env", string(utf16LE("TAG=file\r\nTITLE=file\r\n")), "raw.env", "R='$x'\n", "compose.yaml", `
version: "3"
services:
  debug: {image: a, profiles: [debug], ports: ["1:1"]}
  web:
    image: nginx:$TAG
    command: ["$TITLE", "$$HOME", "${NOT_SET_ANYWHERE}"]
    env_file: [{path: raw.env, format: raw}]
    depends_on: {debug: {condition: service_started, required: false}}
`)
	t.Setenv("TITLE", "shell")
	services, warnings := mustRead(t)
	require.Len(t, services, 1)
	assert.Equal(t, "nginx:file", services[0].ImageID)
	assert.Equal(t, []string{"shell", "$HOME", ""}, services[0].Args)
	assert.Equal(t, []string{"R='$x'"}, services[0].Environment)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "NOT_SET_ANYWHERE is not set")

	t.Setenv("COMPOSE_PROFILES", "debug")
	services, _ = mustRead(t)
	require.Len(t, services, 2)
	assert.Equal(t, []string{"debug"}, services[1].DependsOn)
	assert.Empty(t, log.String())
}

func TestOtherFiles(t *testing.T) {
	inProject(t, "compose.yaml", "include: [db.yaml]\n"+web("extends: {file: base.yaml, service: base}", `ports: ["1:1"]`),
		"db.yaml", "services: {db: {image: db, read_only: true}}", "base.yaml", "services: {base: {user: nobody}}",
		"compose.override.yaml", "services: {web: {scale: 0, teleport: 1, ports: !reset []}}")
	services, warnings := mustRead(t)
	require.Len(t, services, 2)
	assert.Equal(t, "nobody", services[1].RunAs)
	assert.Zero(t, services[1].Instances.First())
	require.Len(t, warnings, 2)
	assert.Contains(t, warnings[0], "compose.override.yaml:1: services.web.teleport")
	assert.Contains(t, warnings[1], "compose.yaml:1: services.db.read_only")
}

func TestExtension(t *testing.T) {
	inProject(t, "compose.yaml", web("environment: [A=1]", "deploy: {update_config: {parallelism: 2}}", "x-serviced:",
		"  environment: ['I={{.InstanceID}}']", "  update: {canary: 1}", "  Instances: {Min: 2}", "  Version: 1.10",
		"  ConfigFiles: {/a: {Permissions: 0644}}\nx-serviced: {Context: {a: 1}}"))
	read, warnings, err := compose.Read(".")
	require.NoError(t, err)
	assert.Empty(t, warnings)
	assert.Equal(t, map[string]any{"a": 1.0}, read.Services[0].Context)
	s := read.Services[0].Services[0]
	assert.Equal(t, []string{"A=1", "I={{.InstanceID}}"}, s.Environment)
	assert.Equal(t, domain.UpdatePolicy{BatchSize: 2, Canary: 1}, s.Update)
	assert.Equal(t, 2, s.Instances.First())
	assert.Equal(t, "1.10", s.Version)
	assert.Equal(t, "0644", s.ConfigFiles["/a"].Permissions)
}

func TestIs(t *testing.T) {
	inProject(t, "stack.yml", web(), "upper.yml", "SERVICES: {a: {}}", "broken.yml", web("\t]"), "compose-like.yaml", "name: a\nservices: [name: b]")
	for path, want := range map[string]bool{"stack.yml": true, "upper.yml": true, "broken.yml": true, "compose-like.yaml": false, "absent": false, ".": false} {
		assert.Equal(t, want, compose.Is(path), path)
	}
	require.NoError(t, os.Rename("stack.yml", "docker-compose.yml"))
	assert.True(t, compose.Is("."))
	require.NoError(t, os.WriteFile("service.json", nil, 0o644))
	assert.False(t, compose.Is("."))
}

func TestNameThatLosesLettersDrawsAWarning(t *testing.T) {
	inProject(t, "compose.yaml", "name: Café\n"+web())
	_, warnings := mustRead(t)
	assert.Equal(t, []string{`compose.yaml:1: name: may hold only a-z, 0-9, _ and -, so the application is named "caf"`}, warnings)
}
