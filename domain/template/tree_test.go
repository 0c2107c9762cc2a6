package template_test

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

// family deploys as s1 (shop), s2 (web) and s3 (db).
const family = `
Name: family
Services:
- Name: shop
  Context: {db.user: root, db.port: "5432", tier: top, workers: 2, gone: here}
  Services:
  - Name: web
    ImageID: web:1
    Command: serve {{.InstanceID}}
    Instances: 3
    RAMCommitment: 1G
    CPUCommitment: 2
    Context: {db.user: web, gone: ~}
    RunAs: www:www
    Hostname: "{{.Name}}-{{.InstanceID}}"
    PIDFile: /run/web.pid
    Environment: ["ID={{.ID}}", "{{if eq .InstanceID 0}}FIRST=1{{end}}", EMPTY=]
    ConfigFiles:
      a: {Filename: "/etc/z{{.InstanceID}}", Content: "{{if false}}x{{end}}"}
      b: {Filename: /etc/a, Owner: www, Permissions: 0600, Content: plain}
    MemoryLimit: 2G
    CPUShares: 512
    OomKillDisable: true
    OomScoreAdj: -5
    Privileged: true
  - {Name: db, Command: db, Instances: 2, CPUCommitment: 0.5}
`

func TestSpec(t *testing.T) {
	tree := template.NewTree(mustDeploy(t, []byte(family)))
	spec, err := tree.Spec("s2", 1)
	require.NoError(t, err)
	assert.Equal(t, &domain.InstanceSpec{
		AppID: "s1", ServiceID: "s2", Path: "prod/shop/web", Index: 1,
		Image: "web:1", Command: "serve 1", RunAs: "www:www", Hostname: "web-1", PIDFile: "/run/web.pid",
		Environment: []string{"ID=s2", "EMPTY="},
		Files:       []domain.ConfigFile{{Filename: "/etc/a", Owner: "www", Permissions: "0600", Content: "plain"}, {Filename: "/etc/z1"}},
		MemoryLimit: 2 << 30, CPUShares: 512, OomKillDisable: true, OomScoreAdj: -5, Privileged: true,
	}, spec)

	_, err = tree.Spec("s1", 0)
	assert.EqualError(t, err, "prod/shop has no image and no command, so it has no instances")
	_, err = tree.Spec("s2", -1)
	assert.Equal(t, domain.Invalid, domain.KindOf(err))
	_, err = tree.Spec("absent", 0)
	assert.Equal(t, domain.NotFound, domain.KindOf(err))
	assert.Equal(t, domain.NotFound, domain.KindOf(tree.Check("absent")))
	assert.Nil(t, tree.Service("absent"))
	assert.Empty(t, tree.Path("absent"))
	assert.Equal(t, "db", tree.Service("s3").Name)
}

func TestSpecIsSafeForConcurrentUse(t *testing.T) {
	tree := template.NewTree(mustDeploy(t, []byte(family)))
	var group sync.WaitGroup
	for index := range 20 {
		group.Go(func() {
			if spec, err := tree.Spec("s2", index); assert.NoError(t, err) {
				assert.Equal(t, "serve "+strconv.Itoa(index), spec.Command)
			}
			assert.NoError(t, tree.Check())
		})
	}
	group.Wait()
}

// withCommand is the family, with another command for web.
func withCommand(t *testing.T, command string) *template.Tree {
	t.Helper()
	services := mustDeploy(t, []byte(family))
	services[1].Startup = command
	return template.NewTree(services)
}

func TestFunctions(t *testing.T) {
	for source, want := range map[string]string{
		`{{.}} {{.InstanceID}}/{{.Instances}} {{.InstanceLimits.Default}} {{.PoolID}} {{.DeploymentID}}`: "web 2/3 3 default prod",
		`{{.RAMCommitment}} {{.MemoryLimit}} {{.CPUCommitment}} {{len .Context}}`:                        "1073741824 2147483648 2 2",
		`{{(parent .).Name}} {{(parent .).InstanceID}}`:                                                  "shop 0",
		`{{with child (parent .) "db"}}{{.Instances}} {{.CPUCommitment}}{{end}}`:                         "2 0.5",
		`{{(child . "none").Instances}} [{{(child (child . "none") "shop").Name}}]`:                      "0 []",
		`{{(context .).tier}} {{getContext . "db.user"}} {{getContext (parent .) "db.user"}}`:            "top web root",
		`{{getContext . "none"}} {{if getContext . "gone"}}set{{else}}unset{{end}}`:                      "<no value> unset",
		`{{range $k, $v := contextFilter . "db."}}{{$k}}={{$v}};{{end}}`:                                 "port=5432;user=web;",
		`{{percentScale .RAMCommitment 0.9 | bytesToMB}} {{percentScale 5 0.5}} {{bytesToMB 524288}}`:    "922 3 1",
		`{{plus 1 .InstanceID}} {{plus (getContext . "workers") -3}}`:                                    "3 -1",
		`{{range each (uintToInt .CPUCommitment)}}{{plus . 1}}{{end}}{{range each 0}}x{{end}}`:           "12",
		`{{if gt .CPUCommitment 1}}many{{end}}`:                                                          "many",
		`{{printf "%03d-%s" .InstanceID .Name}} {{print 1 2}} {{urlquery "a b"}} {{html "<"}}`:           "002-web 1 2 a+b &lt;",
		`{{define "a"}}<{{.}}>{{end}}{{range 3}}{{if eq . 2}}{{break}}{{end}}{{template "a" .}}{{end}}`:  "<0><1>",
		`{{/* nothing */}}`: "",
	} {
		t.Run(source, func(t *testing.T) {
			spec, err := withCommand(t, source).Spec("s2", 2)
			require.NoError(t, err)
			assert.Equal(t, want, spec.Command)
		})
	}
}

func TestEvaluationFailsClearlyAndIsBounded(t *testing.T) {
	fanOut := `{{define "t0"}}{{end}}`
	for i := range 60 {
		call := `{{template "t` + strconv.Itoa(i) + `"}}`
		fanOut += `{{define "t` + strconv.Itoa(i+1) + `"}}` + call + call + `{{end}}`
	}
	for name, tc := range map[string]struct{ source, want string }{
		"text for a number": {`{{plus 1 (getContext . "db.port")}}`, "needs a number, not a string"},
		"a missing number":  {`{{plus (getContext . "none") 1}}`, "the value is missing"},
		"a fraction":        {`{{uintToInt (child (parent .) "db").CPUCommitment}}`, "needs a whole number"},
		"a negative scale":  {`{{percentScale 5 -1}}`, "out of range"},
		"a long count":      {`{{each 1000000000}}`, "counts from 0 to 100000"},
		"a negative count":  {`{{each -1}}`, "counts from 0 to 100000"},
		"a silent loop":     {`{{range 1000000000000}}{{end}}`, "more than 2000000 steps"},
		"loops in loops":    {`{{range 100000}}{{$x := each 100000}}{{end}}`, "more than 2000000 steps"},
		"calls that double": {fanOut + `{{template "t60"}}`, "more than 2000000 steps"},
		"recursion":         {`{{define "a"}}{{template "b"}}{{end}}{{define "b"}}{{template "a"}}{{end}}{{template "a"}}`, `"a" calls itself`},
		"much output":       {`{{range 100000}}` + strings.Repeat("x", 1000) + `{{end}}`, "more than 16 MiB"},
		"print doubles":     {`{{$x := "x"}}{{range 60}}{{$x = print $x $x}}{{end}}`, "more than 16 MiB"},
		"printf doubles":    {`{{$x := "x"}}{{range 60}}{{$x = printf "%[1]s%[1]s" $x}}{{end}}`, "more than 16 MiB"},
		"js doubles":        {`{{$x := "\\"}}{{range 60}}{{$x = js $x}}{{end}}`, "more than 16 MiB"},
		"a wide number":     {`{{printf "%999999d" 1}}`, "a width may be 1000 at most"},
		"an address":        {`{{printf "100%%p %p" .}}`, "%p is not supported"},
		"a hidden width":    {`{{printf "%*d" 999999 1}}`, "a width of *"},
		"deep actions":      {strings.Repeat("{{if 1}}", 200) + strings.Repeat("{{end}}", 200), "nested more than 100 deep"},
		"many actions":      {strings.Repeat("{{1}}", 10_001), "10000 actions at most"},
		"a long text":       {"{{1}}" + strings.Repeat("x", 1<<20), "1 MiB at most"},
	} {
		t.Run(name, func(t *testing.T) {
			tree := withCommand(t, tc.source)
			err := tree.Check()
			requireOneFault(t, err, tc.want)
			assert.Regexp(t, "^prod/shop/web: Startup: ", err.Error())
			_, specErr := tree.Spec("s2", 0)
			require.Error(t, specErr)
			assert.Equal(t, err, specErr)
		})
	}
}

func TestCheckBoundsTheWorkOfAllInstances(t *testing.T) {
	parsed := mustParse(t, withService("Instances: 100000", "Command: run {{.InstanceID}} {{len (each .Instances)}}"))
	_, err := template.Instantiate(parsed, deployment())
	requireOneFault(t, err, "the templates of all instances take more than")
}

func TestCheckAppliesRulesToResults(t *testing.T) {
	for keys, want := range map[string]string{
		`Command: "{{if false}}x{{end}}"`:                     "Command: is blank",
		`Environment: ["{{.Name}}"]`:                          "Environment[0]: must be NAME=value",
		`ConfigFiles: {a: {Filename: "/{{print \"..\"}}/a"}}`: `ConfigFiles["a"].Filename: may not hold ..`,
	} {
		_, err := template.Instantiate(mustParse(t, withService(keys)), deployment())
		requireOneFault(t, err, want)
	}
}

func TestCheckCoversTheNamedServices(t *testing.T) {
	tree := withCommand(t, "{{if eq .InstanceID 2}}{{.Nope}}{{end}}")
	require.NoError(t, tree.Check("s1", "s3"))
	requireOneFault(t, tree.Check("s2"), "prod/shop/web: Startup: instance 2: ")

	services := mustDeploy(t, []byte(family))
	services[2].Name = "web"
	requireOneFault(t, template.NewTree(services).Check("s1"), `prod/shop/web: Name: "web" is also the name of a sibling`)
}

func TestTreeEndsOnARingOfParents(t *testing.T) {
	tree := template.NewTree([]domain.Service{
		{ID: "a", ParentServiceID: "b", DeploymentID: "prod", Settings: domain.Settings{Name: "a"}},
		{ID: "b", ParentServiceID: "a", DeploymentID: "prod", Settings: domain.Settings{Name: "b"}},
	})
	assert.Equal(t, "prod/b/a", tree.Path("a"))
}
