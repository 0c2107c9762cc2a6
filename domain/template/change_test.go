package template_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

func TestShape(t *testing.T) {
	base := mustDeploy(t, withService("ImageID: app", "RAMCommitment: 1G", "Environment: [A=1, B=]"))[0]
	shapeAfter := func(change func(*domain.Service), index int) string {
		s := base
		change(&s)
		return template.NewTree([]domain.Service{s}).Shape(s.ID, index)
	}
	// A release in which this changes replaces every instance at the next apply.
	const shape = "c8602a956fdc"
	for name, change := range map[string]func(*domain.Service){
		"nothing":   func(*domain.Service) {},
		"labels":    func(s *domain.Service) { s.Name, s.Description, s.UpdatedAt = "b", "c", time.Now() },
		"placement": func(s *domain.Service) { s.Instances, s.Spread, s.Update.Canary = 9, "rack", 1 },
		"spelling":  func(s *domain.Service) { s.RAMCommitment, s.Environment = "1024M", []string{"B=", "A={{1}}"} },
		"defaults":  func(s *domain.Service) { s.StopSeconds, s.OnDisconnect, s.FenceSeconds = 30, "replace", 9 },
		"time zone": func(s *domain.Service) { s.CreatedAt = s.CreatedAt.In(time.FixedZone("", 3600)) },
	} {
		assert.Equal(t, shape, shapeAfter(change, 7), name)
	}
	seen := []string{shape, ""}
	for name, change := range map[string]func(*domain.Service){
		"image":          func(s *domain.Service) { s.ImageID = "app:2" },
		"empty variable": func(s *domain.Service) { s.Environment = []string{"A=1"} },
		"empty argument": func(s *domain.Service) { s.Args = []string{""} },
		"request":        func(s *domain.Service) { s.CPUCommitment = 1 },
		"fence":          func(s *domain.Service) { s.OnDisconnect = "fence" },
		"lease":          func(s *domain.Service) { s.OnDisconnect, s.FenceSeconds = "fence", 9 },
		"data":           func(s *domain.Service) { s.OnDisconnect, s.Volumes = "replace", []domain.Volume{{}} },
		"secret":         func(s *domain.Service) { s.Secrets = []domain.SecretUse{{Name: "a"}} },
		"salt":           func(s *domain.Service) { s.CreatedAt = s.CreatedAt.Add(1) },
	} {
		got := shapeAfter(change, 0)
		assert.NotContains(t, seen, got, name)
		seen = append(seen, got)
	}
	assert.Empty(t, shapeAfter(func(s *domain.Service) { s.Startup = "{{parent .}}" }, 0))
	assert.Empty(t, shapeAfter(func(*domain.Service) {}, -1))
}

func TestShapeByIndex(t *testing.T) {
	tree := template.NewTree(mustDeploy(t, withService("Command: 'run {{if .InstanceID}}replica{{end}}'")))
	assert.NotEqual(t, tree.Shape("s1", 0), tree.Shape("s1", 1))
	assert.Equal(t, tree.Shape("s1", 1), tree.Shape("s1", 2))

	tree, index := template.NewTree(mustDeploy(t, withService("Command: 'run {{.Name}}'"))), 0
	assert.LessOrEqual(t, testing.AllocsPerRun(100, func() { index++; tree.Shape("s1", index) }), 1.0)
}

// applyOver merges a template into an application as apply does, with both having been through JSON.
func applyOver(t *testing.T, current []domain.Service, next *domain.Template, now time.Time) (stored, merged []domain.Service) {
	t.Helper()
	encoded, err := json.MarshalIndent(current, "", " ")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &stored))
	encoded, err = json.Marshal(next)
	require.NoError(t, err)
	d := deployment()
	newID := d.NewID
	d.NewID = func() string { return "new-" + newID() }
	apps, err := template.Instantiate(mustParse(t, encoded), d)
	require.NoError(t, err)
	return stored, template.Merge(stored, apps[0], now)
}

func TestApplyingAgainChangesNothing(t *testing.T) {
	content := withService("Command: a", "Tags: []", "Context: {n: 1, list: [<a>, {}], none: null}", "MonitoringProfile: {b: <, a: 1.50}",
		"Endpoints: [{Name: e, Purpose: export, PortNumber: 1, Application: 'e-{{.ID}}'}]", "Update: {AutoRevert: false}", "HealthChecks: {a: {HTTP: 80}}")
	stored, merged := applyOver(t, mustDeploy(t, content), mustParse(t, content), time.Now())
	assert.Empty(t, template.Diff(stored, merged))
	assert.Equal(t, stored[0].UpdatedAt, merged[0].UpdatedAt)
}

func TestCorpusAppliedAgainChangesNothing(t *testing.T) {
	compiled, _, err := template.Compile(corpusPath(t, "zenoss-service/Zenoss.core"), nil)
	require.NoError(t, err)
	apps, err := template.Instantiate(compiled, deployment())
	require.NoError(t, err)
	assert.Empty(t, template.Diff(applyOver(t, apps[0], compiled, time.Now())))
}

func TestMergeAndDiff(t *testing.T) {
	current := mustDeploy(t, []byte(`
Name: t
Services:
- Name: app
  Services:
  - {Name: old, Services: [Name: web]}
  - Name: web
    ImageID: web:1
    RunAs: www
    Environment: [A=1, B=2, C=]
    Context: {n: 1}
    ConfigFiles: {/a: {Content: x}}
    Secrets: [a]
`))
	now := time.Now()
	stored, merged := applyOver(t, current, mustParse(t, []byte(`
Name: t
Services:
- Name: app
  Services:
  - Name: web
    ImageID: web:2
    Args: [a<b]
    Instances: 2
    Environment: [D=4, B=3, A=1]
    Context: {n: "1"}
    ConfigFiles: {/a: {Content: y}}
    Secrets: [a, b]
    Update: {AutoRevert: false}
    Services: [Name: old]
`)), now)
	require.Len(t, merged, 3)
	assert.Equal(t, stored[0], merged[0])
	assert.Equal(t, []any{"s4", "s1", stored[3].CreatedAt, now}, []any{merged[1].ID, merged[1].ParentServiceID, merged[1].CreatedAt, merged[1].UpdatedAt})
	assert.Equal(t, []any{"new-s3", "s4", now}, []any{merged[2].ID, merged[2].ParentServiceID, merged[2].CreatedAt})

	slices.Reverse(merged)
	var got [][5]string
	for _, d := range template.Diff(stored, merged) {
		got = append(got, [5]string{d.Service, string(d.Change), d.Key, d.Old, d.New})
	}
	const web = "prod/app/web"
	assert.Equal(t, [][5]string{
		{web, "changed", "ImageID", "web:1", "web:2"},
		{web, "removed", "RunAs", "www", ""},
		{web, "changed", `Environment["B"]`, "2", "3"},
		{web, "removed", `Environment["C"]`, "", ""},
		{web, "added", `Environment["D"]`, "", "4"},
		{web, "changed", `Context["n"]`, "1", `"1"`},
		{web, "changed", `ConfigFiles["/a"].Content`, "x", "y"},
		{web, "added", "Secrets[1]", "", `{"Name":"b"}`},
		{web, "added", "Args", "", `["a<b"]`},
		{web, "added", "Update.AutoRevert", "", "false"},
		{web, "changed", "Instances", "0", "2"},
		{web, "changed", "InstanceLimits.Default", "0", "2"},
		{web + "/old", "added"},
		{"prod/app/old", "removed"},
		{"prod/app/old/web", "removed"},
	}, got)
	assert.Len(t, template.Diff(nil, merged), 3)
}

func TestDiffSeesTheOrderOfRepeatedVariables(t *testing.T) {
	differences := template.Diff(mustDeploy(t, withService("Environment: [A=1, A=2, B=1]")), mustDeploy(t, withService("Environment: [A=2, A=1, B=1]")))
	require.Len(t, differences, 1)
	assert.Equal(t, []string{`Environment["A"]`, "1\n2", "2\n1"}, []string{differences[0].Key, differences[0].Old, differences[0].New})
}

func TestClone(t *testing.T) {
	content := withService("Volumes: [{ResourcePath: data, ContainerPath: /d}]",
		"Endpoints: [{Name: out, Purpose: export, PortNumber: 1, Application: a}, {Name: in, Purpose: import, Application: b}]")
	original, now := mustDeploy(t, content)[0], time.Now()
	running := original
	running.DesiredState = domain.DesiredRun
	clone := template.Clone(running, "0123456789abcdef", "-2", now)
	assert.Equal(t, []any{"0123456789abcdef", "web-2", domain.DesiredStop, now}, []any{clone.ID, clone.Name, clone.DesiredState, clone.CreatedAt})
	export := clone.Endpoints[0]
	assert.Equal(t, []string{"out-2", "a-2", "a-2", "data-2"}, []string{export.Name, export.Application, export.ApplicationTemplate, clone.Volumes[0].ResourcePath})
	assert.Equal(t, original.Endpoints[1], clone.Endpoints[1])
	assert.Equal(t, mustDeploy(t, content)[0], original)
	assert.Equal(t, "web-0123456789ab", template.Clone(original, clone.ID, "", now).Name)
}
