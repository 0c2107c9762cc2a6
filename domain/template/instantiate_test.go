package template_test

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

func TestInstantiate(t *testing.T) {
	parsed := mustParse(t, []byte(`
Name: two
Services:
- Name: a
  Services:
  - Name: b
    Services:
    - Name: c
      Command: run
      Instances: {Min: 2, Max: 5}
      Endpoints: [{Name: e, Purpose: export, PortNumber: 1, Application: "{{(parent .).Name}}_e"}]
  - Name: d
- Name: z
`))
	d := deployment()
	apps, err := template.Instantiate(parsed, d)
	require.NoError(t, err)
	var layout []string
	for i, app := range apps {
		for _, s := range app {
			layout = append(layout, fmt.Sprintf("%d %s %s<%s", i, s.Name, s.ID, s.ParentServiceID))
		}
	}
	assert.Equal(t, []string{"0 a s1<", "0 b s2<s1", "0 c s3<s2", "0 d s4<s1", "1 z s5<"}, layout)
	assert.Equal(t, domain.Service{
		ID: "s3", ParentServiceID: "s2", PoolID: "default", DeploymentID: "prod", CreatedAt: d.Now, UpdatedAt: d.Now,
		Startup: "run", Instances: 2, InstanceLimits: domain.InstanceLimits{Min: 2, Max: 5}, DesiredState: domain.DesiredStop,
		Settings: domain.Settings{Name: "c", Launch: domain.LaunchAuto, Endpoints: []domain.Endpoint{
			{Name: "e", Purpose: "export", PortNumber: 1, Application: "b_e", ApplicationTemplate: "{{(parent .).Name}}_e"},
		}},
	}, apps[0][2])
	requireStable(t, parsed) // it was not changed

	apps[0] = append(apps[0], domain.Service{})
	assert.Equal(t, "z", apps[1][0].Name)
}

func TestInstantiateReportsAllFaultsAtOnce(t *testing.T) {
	parsed := mustParse(t, []byte(`
Name: app
Services:
- Name: top
  Hostname: "{{(parent .).Name}}"
  Services:
  - Name: web
    Command: run {{.Label}}
    Instances: 10
    Endpoints: [{Name: e, PortNumber: 1, Application: e}, {Name: f, Purpose: export, PortNumber: 1, Application: f, PortTemplate: "{{plus 65530 .InstanceID}}"}]
`))
	d := deployment()
	d.ID = "a/b"
	apps, err := template.Instantiate(parsed, d)
	assert.Nil(t, apps)
	faults := faultsOf(t, err)
	assert.Contains(t, faults[0], `deployment ID "a/b"`)
	assert.Equal(t, []string{
		`a/b/top: Hostname: at <parent .>: error calling parent: "top" has no parent`,
		`a/b/top/web: Endpoints[0].Purpose: is required, and must be export, import or import_all`,
		`a/b/top/web: Command: at <.Label>: can't evaluate field Label of a service`,
		`a/b/top/web: Endpoints[1].PortTemplate: instance 6: must give a port from 1 to 65535, not "65536"`,
	}, faults[1:])
}

func TestInstantiateChecksATemplateThatWasNotParsed(t *testing.T) {
	_, err := template.Instantiate(&domain.Template{Name: "none"}, deployment())
	requireOneFault(t, err, "none: Services: lists no service")

	_, err = template.Instantiate(&domain.Template{Services: []domain.Definition{
		{Settings: domain.Settings{Name: "a", CPUCommitment: math.NaN(), Environment: []string{"x"}}, Command: "{{"},
		{Settings: domain.Settings{Name: "a"}, Instances: domain.InstanceLimits{Min: math.MaxInt}},
	}}, deployment())
	assert.Len(t, faultsOf(t, err), 5)
}

func TestEveryTemplateFieldIsEvaluated(t *testing.T) {
	const bad, endpoint = `"{{.Nope}}"`, "Endpoints: [{Name: e, Purpose: import, Application: e, "
	for _, keys := range []string{
		"Command: %s", "Hostname: %s", "Environment: [%s]", "Actions: {a: %s}", "Commands: {a: {Command: %s}}",
		"ConfigFiles: {/a: {Content: %s}}", "ConfigFiles: {/a: {Filename: %s}}", "Volumes: [{ContainerPath: /d, ResourcePath: %s}]",
		"HealthChecks: {a: {Script: %s}}", "Prereqs: [{Script: %s}]",
		"LogConfigs: [{Path: %s}]", "LogConfigs: [{Type: %s}]", "LogConfigs: [{LogTags: [{Value: %s}]}]",
		endpoint + "Application: %s}]", endpoint + "ApplicationTemplate: %s}]", endpoint + "PortTemplate: %s}]", endpoint + "VirtualAddress: %s}]",
	} {
		t.Run(keys, func(t *testing.T) {
			_, err := template.Instantiate(mustParse(t, withService(fmt.Sprintf(keys, bad))), deployment())
			requireOneFault(t, err, "can't evaluate field Nope")
		})
	}
}

func TestWorkDoesNotGrowWithInstancesThatAreAlike(t *testing.T) {
	allocations := func(instances int) float64 {
		parsed := mustParse(t, withService("Command: run {{.Name}}", fmt.Sprint("Instances: ", instances)))
		return testing.AllocsPerRun(5, func() {
			_, err := template.Instantiate(parsed, deployment())
			require.NoError(t, err)
		})
	}
	assert.Less(t, allocations(domain.MaxInstances), 2*allocations(1))
}

func TestValidateServiceChecksTheCount(t *testing.T) {
	s := &domain.Service{Settings: domain.Settings{Name: "web"}, InstanceLimits: domain.InstanceLimits{Min: 2, Max: 4}}
	for count, want := range map[int]string{
		0: "", 2: "", 4: "",
		1:                       "web: Instances: 1 is below InstanceLimits.Min, which is 2",
		5:                       "web: Instances: 5 is above InstanceLimits.Max, which is 4",
		-1:                      "web: Instances: must be from 0 to 100000, not -1",
		domain.MaxInstances + 1: "web: Instances: must be from 0 to 100000, not 100001",
	} {
		s.Instances = count
		if want == "" {
			assert.NoError(t, template.ValidateService(s))
		} else {
			requireOneFault(t, template.ValidateService(s), want)
		}
	}
}

func TestParseService(t *testing.T) {
	s := &mustDeploy(t, []byte(shopYAML))[0]
	s.DesiredState, s.CurrentState, s.MemoryLimit = domain.DesiredRun, "started", 8<<30
	s.MonitoringProfile = json.RawMessage(`{"a":[1]}`)
	requireRoundTrip(t, s)

	edited, warnings, err := template.ParseService("edit", []byte("Name: web\nCommand: x\nInstances: 9\nInstanceLimits: {Max: 3}\nUpdatedAt: today\nStartup: x {{"))
	assert.Nil(t, edited)
	assert.Equal(t, []string{"edit:2: Command: unknown key, ignored: did you mean Startup?"}, warnings)
	assert.Equal(t, []string{
		"edit:3: Instances: 9 is above InstanceLimits.Max, which is 3",
		`edit:5: UpdatedAt: must be a time such as 2006-01-02T15:04:05Z, not "today"`,
		"edit:6: Startup: unclosed action",
	}, faultsOf(t, err))
}

func TestInert(t *testing.T) {
	for key, keys := range map[string]string{
		"LogConfigs.Filters": "LogConfigs: [{Path: /a, Filters: [x]}]", "LogConfigs.IsAudit": "LogConfigs: [{Path: /a, IsAudit: true}]",
		"MonitoringProfile": "MonitoringProfile: {a: b}",
	} {
		warnings := template.Inert(mustDeploy(t, withService(keys)))
		require.Len(t, warnings, 1)
		assert.Regexp(t, "^"+key+", set by 1 service, does nothing yet", warnings[0])
	}
	assert.Empty(t, template.Inert(mustDeploy(t, withService("HealthChecks: {a: {TCP: 1}}", "Prereqs: [{}]", "Commands: {a: {}}", "Actions: {a: b}",
		"Snapshot: {Pause: x}", "ChangeOptions: [restartAllOnInstanceChanged]", "StartLevel: 1", "RAMThreshold: 90", "DisableShell: true",
		"Volumes: [{ContainerPath: /d}]", "EmergencyShutdownLevel: 1"))))
	assert.Empty(t, template.Inert(mustDeploy(t, withService("Runs: {a: b}", "LogConfigs: [{Path: /a}]"))))
	logging := domain.Service{Settings: domain.Settings{LogConfigs: []domain.LogConfig{{Filters: []string{"x"}}}}}
	warnings := template.Inert([]domain.Service{logging, {}, logging})
	require.Len(t, warnings, 1)
	assert.Regexp(t, "set by 2 services.*LogFilters are not applied", warnings[0])
}

func BenchmarkInstantiate(b *testing.B) {
	root := domain.Definition{Settings: domain.Settings{Name: "app"}}
	for i := range 100 {
		root.Services = append(root.Services, domain.Definition{
			Settings: domain.Settings{Name: fmt.Sprint("web", i), ImageID: "web:1", RAMCommitment: "64M"},
			Command:  "serve", Instances: domain.InstanceLimits{Default: 100},
		})
	}
	for b.Loop() {
		if _, err := template.Instantiate(&domain.Template{Services: []domain.Definition{root}}, deployment()); err != nil {
			b.Fatal(err)
		}
	}
}
