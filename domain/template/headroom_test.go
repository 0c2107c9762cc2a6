package template

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func depthOf(n *node) (depth int) {
	for _, item := range n.items {
		depth = max(depth, 1+depthOf(item))
	}
	for _, m := range n.members {
		depth = max(depth, 1+depthOf(m.value))
	}
	return depth
}

// With -v this prints the corpus's column of docs/limits.md.
func TestCorpusIsFarBelowEveryLimit(t *testing.T) {
	const corpus = "../../../shared/corpus/serviced"
	list, err := os.ReadFile(filepath.Join(corpus, "expected.json"))
	if err != nil {
		t.Skipf("the corpus of real templates is not at %s", corpus)
	}
	var expected struct{ Templates []struct{ Path, Kind string } }
	require.NoError(t, json.Unmarshal(list, &expected))
	largest, limits := map[string]int{}, map[string]int{}
	note := func(what string, value, limit int) { largest[what], limits[what] = max(largest[what], value), limit }
	for _, entry := range expected.Templates {
		if entry.Kind == "service-list" {
			continue
		}
		compiled, _, err := Compile(filepath.Join(corpus, entry.Path), nil)
		require.NoError(t, err)
		content, err := json.MarshalIndent(compiled, "", "  ")
		require.NoError(t, err)
		var r report
		note("nesting", depthOf(readDocument(&r, "", content).root), maxDepth)
		note("bytes", len(content), maxDocumentBytes)
		note("values", r.read.values, maxValues)

		var id string
		tree := NewTree(Deployment{NewID: func() string { id += "x"; return id }}.flatten(nil, compiled.Services, ""))
		note("services", len(tree.services), domain.MaxServices)
		e, instances := &evaluator{report: &r, tree: tree}, 0
		for i := range tree.services {
			s := &tree.services[i]
			instances += s.Instances
			e.check(tree.placeOf(s), "Command", s)
			note("depth of services", strings.Count(tree.Path(s.ID), "/")-1, maxDirectoryDepth)
			note("instances of a service", s.Instances, domain.MaxInstances)
			note("endpoints of a service", len(s.Endpoints), maxEndpoints)
			note("steps of an instance", e.instance.steps, maxInstanceSteps)
			note("output of an instance", e.instance.bytes, maxInstanceBytes)
			for _, endpoint := range s.Endpoints {
				note("bytes of a pattern", len(endpoint.Application), 1000)
			}
			for _, text := range textsOf(tree.placeOf(s), "Command", s.Startup, &s.Settings) {
				if isTemplate(text.source) {
					note("bytes of a text", len(text.source), maxProgramBytes)
					note("actions of a text", strings.Count(text.source, "{{"), maxActions)
					note("assignments in a text", strings.Count(text.source, ":="), maxVariables)
				}
			}
		}
		note("instances in all", instances, domain.MaxAppInstances)
		note("steps in all", e.totalSteps, maxTotalSteps)
	}
	for what, value := range sorted(largest) {
		t.Logf("%s: %d of %d", what, value, limits[what])
		assert.LessOrEqual(t, 5*value, limits[what], what)
	}
}
