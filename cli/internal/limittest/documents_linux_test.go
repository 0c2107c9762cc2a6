package limittest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

var repeat = strings.Repeat

// padded is a text of an exact size.
func padded(text string, size int) string { return text + repeat(" ", size-len(text)) }

func file(name, content string) api.Document {
	return api.Document{Name: name, Content: []byte(content)}
}

// app is a template of one service with some further keys.
func app(keys string) string {
	return `{"Name": "a", "Services": [{"Name": "a", "ImageID": "busybox", "Instances": 1, ` + keys + `}]}`
}

func running(command string) string { return fmt.Sprintf(`"Command": %q`, command) }

func group(children string) string {
	return `{"Name": "big", "Services": [{"Name": "big", "Services": [` + strings.TrimSuffix(children, ",") + `]}]}`
}

func tier(name, dependsOn string, count int) string {
	members := numbered(`{"Name": "s#", "ImageID": "busybox", "Instances": 1},`, count)
	return fmt.Sprintf(`{"Name": %q, "DependsOn": [%s], "Services": [%s]},`, name, dependsOn, strings.TrimSuffix(members, ","))
}

func variables(name string, count int) string {
	return fmt.Sprintf(`{"Name": %q, "Environment": [%s]},`, name, strings.TrimSuffix(numbered(`"`+name+`#={{1}}",`, count), ","))
}

// laughs is YAML in which each anchor holds the one before it nine times.
var laughs = "x-0: &a0 [a]\n" + numbered("x-@: &a@ ["+repeat("*a#,", 9)+"]\n", 20)

func (m *master) templates(t *testing.T) {
	long := fmt.Sprintf(`"Context": {"a": %q, "b": %[1]q}, `, repeat("x", mib))
	wide := `"Context": {` + numbered(`"k#": 0,`, 9999) + `"z": 0}, `
	for _, c := range []struct{ name, content, cause string }{
		{"size of YAML", padded("Name: a", 2*mib+1), "a YAML file may be 2 MiB at most"},
		{"values", "[" + repeat("0,", 499_999) + "0]", "more than 500000 values"},
		{"nesting", repeat("[", 102) + repeat("]", 102), "nested more than 100 deep"},
		{"nesting in YAML", "a: " + repeat("[", 101) + repeat("]", 101), "nested more than 100 deep"},
		{"aliases of aliases", laughs, "with its aliases written out"},
		{"aliases of a long text", "a: &a " + repeat("x", mib) + "\nb: [" + repeat("*a,", 32) + "]", "more than 500000 values or 32 MiB"},
		{"an alias of itself", "a: &a [*a]", "nested more than 100 deep"},
		{"services", group(repeat("{},", domain.MaxServices)), "more than 10000 services"},
		{"applications", `{"Name": "a", "Services": [` + numbered(`{"Name": "s#"},`, 500) + `{"Name": "z"}]}`, "501 applications, and the most is 500"},
		{"entries", app(`"Endpoints": [` + repeat("{},", 10_000) + `{}]`), "10001 entries, and may have 10000"},
		{"text that is stored escaped", app(running(repeat("<", 32*mib/6+1))), "more than 32 MiB of text"},
		{"waits", group(tier("a", "", 1000) + tier("b", `"a"`, 1001)), "1001000 pairs in which one service waits"},
		{"texts", group(variables("a", 10_000) + variables("b", 10_000) + variables("c", 2)), "more than 20000 different texts"},
		{"instances of a service", group(`{"Name": "a", "ImageID": "busybox", "Instances": 100001}`), "from 0 to 100000"},
		{"instances in all", group(numbered(`{"Name": "s#", "ImageID": "busybox", "Instances": 66667},`, 3)), "200001 instances in all, and the most is 200000"},
		{"size of a text", app(running(padded("{{1}}", mib+1))), "1 MiB at most"},
		{"actions", app(running(repeat("{{1}}", 10_001))), "10000 actions at most"},
		{"nested actions", app(running("{{" + repeat("(", 101) + "1" + repeat(")", 101) + "}}")), "nested more than 100 deep"},
		{"variables", app(running(repeat("{{$a := 1}}", 1001))), "1000 variables at most"},
		{"output", app(running("{{range 17}}" + repeat("x", mib-100) + "{{end}}")), "more than 16 MiB of text"},
		{"steps", app(running("{{range 1000000000000}}{{end}}")), "more than 2000000 steps"},
		{"steps in comparisons", app(long + running("{{range 1000}}{{eq $.Context.a $.Context.b}}{{end}}")), "more than 2000000 steps"},
		{"steps in sorting", app(wide + running("x{{range 1000}}{{range $.Context}}{{break}}{{end}}{{end}}")), "more than 2000000 steps"},
		{"steps in all", app(long + `"Instances": 1000, ` + running("{{.InstanceID}}{{range 10}}{{getContext $ $.Context.a}}{{end}}")), "more than 30000000 steps"},
		{"a pattern", app(`"Endpoints": [{"Name": "a", "Purpose": "import", "Application": "` + repeat(".", 1001) + `"}]`), "1000 bytes long at most"},
	} {
		m.refusal(t, c.name, func(t *testing.T) {
			m.refuses(t, "POST /apply", encode(t, api.Apply{Template: file("app", c.content)}), http.StatusBadRequest, c.cause)
		})
	}
	m.refusal(t, "size", func(t *testing.T) {
		large := padded("{}", 32*mib+1)
		m.refuses(t, "POST /templates", large, http.StatusBadRequest, "larger than 32 MiB")
		m.fails(t, "32 MiB", "template", "add", filepath.Join(save(t, "large.json", large), "large.json"))
		m.fails(t, "32 MiB", "apply", "/dev/zero")
	})
	m.refusal(t, "a job's file", func(t *testing.T) {
		m.refuses(t, "POST /jobs", encode(t, api.JobRun{File: file("job", laughs)}), http.StatusBadRequest, "with its aliases written out")
	})
}

func (m *master) directories(t *testing.T) {
	half := `{"Context": {"a": [` + repeat("0,", 250_000) + `0]}}`
	aliased := "Context: {a: &a " + repeat("x", mib) + ", b: [" + repeat("*a,", 16) + "]}"
	deep := []string{"service.json", "{}"}
	for depth := range 33 {
		deep = append(deep, repeat("d/", depth+1)+"service.json", "{}")
	}
	for cause, files := range map[string][]string{
		"nested more than 32 deep":     deep,
		"more than 500000 values":      {"service.json", half, "a/service.json", half, "b/service.json", half},
		"with its aliases written out": {"service.yaml", aliased, "a/service.yaml", aliased},
		"larger than 32 MiB":           {"service.json", "{}", "-CONFIGS-/a", repeat("x", 16*mib), "-CONFIGS-/b", repeat("x", 16*mib)},
	} {
		m.refusal(t, cause, func(t *testing.T) { m.fails(t, cause, "apply", save(t, files...)) })
	}
}

func (m *master) compose(t *testing.T) {
	const service, expands = "services:\n  a:\n    image: busybox\n", "more than 100000 values or 16 MiB"
	base := service + "    environment: [" + numbered("V#=1,", 1000) + "]\n"
	for _, c := range []struct{ name, content, cause string }{
		{"size", padded(service, 2*mib+1), "larger than 2 MiB"},
		{"size of one that would be costly to parse", service + "x-a: [" + repeat("a,", 8*mib) + "]", "larger than 2 MiB"},
		{"values", service + "x-a: [" + repeat("a,", 100_000) + "]", expands},
		{"nesting", service + "x-a: " + repeat("[", 101) + repeat("]", 101), "nested more than 100 deep"},
		{"keys", service + "x-a: {" + numbered("k#: 1,", 2001) + "}", "2000 keys at most"},
		{"documents", service + repeat("---\nx-a: 1\n", 10), "10 YAML documents at most"},
		{"aliases of aliases", service + laughs, expands},
		{"aliases of a long text", service + "x-a: &a " + repeat("x", mib) + "\nx-b: [" + repeat("*a,", 15) + "]", expands},
		{"extends", base + numbered("  s#: {extends: a}\n", 100), expands},
		{"a chain of extends", service + "  s101: {image: busybox}\n" + numbered("  s#: {extends: s@}\n", 101), "more than 100 deep"},
		{"variables", service + "x-a: " + repeat("$LONG", 256), expands},
		{"defaults", service + "x-a: " + repeat("${A:-b}", 3000), expands},
		{"ports", service + "    ports: [1-12000]", expands},
	} {
		m.refusal(t, c.name, func(t *testing.T) {
			source := api.Source{File: file("compose.yaml", c.content), Variables: map[string]string{"LONG": repeat("x", 64<<10)}}
			m.refuses(t, "POST /templates/compile", encode(t, source), http.StatusBadRequest, c.cause)
		})
	}
	doubling := "V0=x\n" + numbered("V@=${V#}${V#}\n", 60)
	diamonds := []string{"compose.yaml", service + "include: [0.yaml]"}
	for i := range 40 {
		diamonds = append(diamonds, fmt.Sprint(i, ".yaml"), fmt.Sprintf("include: [%d.yaml, %[1]d.yaml]", i+1))
	}
	for _, c := range []struct {
		name, cause string
		files       []string
	}{
		{"doubling in .env", expands, []string{"compose.yaml", service, ".env", doubling}},
		{"doubling in an env_file", expands, []string{"compose.yaml", service + "    env_file: vars", "vars", doubling}},
		{"doubling in an include's .env", expands, []string{"compose.yaml", "include: [b/compose.yaml]", "b/compose.yaml", service, "b/.env", doubling}},
		{"includes of includes", "200 times at most", diamonds},
		{"an include without end", "not a regular file", []string{"compose.yaml", service + "include: [/dev/zero]"}},
		{"aliases in an extended file", expands, []string{"compose.yaml", "services:\n  b: {extends: {file: b.yaml, service: a}}", "b.yaml", service + laughs}},
		{"extends of an included service", expands, []string{"compose.yaml", "include: [b.yaml]\nservices:\n" + numbered("  s#: {extends: a}\n", 100), "b.yaml", base}},
	} {
		m.refusal(t, c.name, func(t *testing.T) { m.fails(t, c.cause, "apply", save(t, c.files...)) })
	}
}

// applications are taken at the limit, and cannot be edited past it.
func (m *master) applications(t *testing.T) {
	services := numbered(`{"Name": "s#", "ImageID": "busybox", "Instances": 100000},`, 2) +
		`{"Name": "none", "ImageID": "busybox", "Instances": 0},` + numbered(`{"Name": "g#"},`, domain.MaxServices-4)
	var deployed api.Result
	text := m.ok(t, "POST /deployments", encode(t, api.Deployment{DeploymentID: "big", Template: new(file("big", group(services)))}))
	require.NoError(t, json.Unmarshal([]byte(text), &deployed))
	m.refusal(t, "one more service", func(t *testing.T) {
		more := api.NewService{ParentID: deployed.IDs[0], Name: "more"}
		m.refuses(t, "POST /services", encode(t, more), http.StatusBadRequest, "10001 services, and the most is 10000")
	})
	m.refusal(t, "one more instance", func(t *testing.T) {
		m.fails(t, "200001 instances in all", "service", "tune", "big/none", "--instances", "1")
	})
	m.ok(t, "DELETE /services/"+deployed.IDs[0], "")
}
