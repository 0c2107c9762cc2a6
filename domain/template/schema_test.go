package template

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"serviced/internal/testbed/fresh"
)

//go:generate go test -run ^TestTheSchemasAreFresh$ -update

const schemaDir = "../../docs/schema/"

func TestTheSchemasAreFresh(t *testing.T) {
	files, described := schemaFiles()
	require.ElementsMatch(t, slices.Collect(maps.Keys(described)), slices.Collect(maps.Keys(keyDescriptions)), "each key has a description")
	for name, file := range files {
		text, err := json.MarshalIndent(file, "", " ")
		require.NoError(t, err)
		fresh.File(t, schemaDir+name, append(text, '\n'))
	}
}

// A checker holds documents against the committed schemas.
type checker struct {
	t        *testing.T
	compiler *jsonschema.Compiler
}

func newChecker(t *testing.T) checker { return checker{t, jsonschema.NewCompiler()} }

// check takes JSON or YAML, and the name of a schema's file with any fragment.
func (c checker) check(name string, content []byte) error {
	c.t.Helper()
	compiled, err := c.compiler.Compile(schemaDir + name)
	require.NoError(c.t, err)
	var document any
	if json.Unmarshal(content, &document) != nil {
		require.NoError(c.t, yaml.Unmarshal(content, &document))
	}
	return compiled.Validate(document)
}

// checkTree checks each file below a directory that serviced would read, and counts them by schema.
func (c checker) checkTree(dir string) map[string]int {
	counts := map[string]int{}
	require.NoError(c.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains([]string{".json", ".yaml"}, filepath.Ext(path)) {
			return err
		}
		content, err := os.ReadFile(path)
		require.NoError(c.t, err)
		var name string
		if entry.Name() == "service.json" && !strings.Contains(string(content), "serviceDefinition") {
			name = "service.json"
		} else if _, _, err := Parse(path, content); err == nil && entry.Name() != "compose.yaml" {
			name = "template.json"
		} else if _, _, err := ParseJob(path, content); err == nil {
			name = "job.json"
		} else {
			return nil
		}
		counts[name]++
		assert.NoError(c.t, c.check(name, content), path)
		return nil
	}))
	return counts
}

func TestTheSchemasAcceptTheExamples(t *testing.T) {
	counts := newChecker(t).checkTree("../../examples")
	assert.GreaterOrEqual(t, counts["template.json"], 6)
	assert.GreaterOrEqual(t, counts["job.json"], 4)
}

func TestTheSchemasAcceptTheCorpus(t *testing.T) {
	const corpus = "../../../shared/corpus/serviced/"
	if _, err := os.Stat(corpus); err != nil {
		t.Skipf("the corpus of real templates is not at %s", corpus)
	}
	counts := newChecker(t).checkTree(corpus)
	assert.GreaterOrEqual(t, counts["template.json"], 7)
	assert.GreaterOrEqual(t, counts["service.json"], 97)
}

// Each key gets each sample, in two letter cases. The samples are YAML, which the decoder is more lenient with.
func TestTheSchemasAgreeWithTheDecoder(t *testing.T) {
	exact := []string{"null", "true", "3", "word", "[]", "{}", "[[]]", "{a: []}"}
	// For these the schemas may be the more lenient.
	others := []string{"0", "-1", "1.5", "1e3", "70000", `"7"`, `" 7 "`, `""`, "Off", "256M", "1.5 GiB", "90s", "1h 30m", "2d", "[word]", "[1]", "{a: b}"}
	c, words := newChecker(t), wordKeys()
	files, _ := schemaFiles()
	definitions := files["job.json"]["definitions"].(map[string]schema)
	for kind := range shapes() {
		name := "job.json#/definitions/" + kind.Name()
		if kind == reflect.TypeFor[jobFile]() {
			name = "job.json"
		} else if definitions[kind.Name()] == nil {
			continue
		}
		for _, key := range keysOf(kind) {
			for _, sample := range slices.Concat(exact, others) {
				if words[key.id] != nil {
					break
				}
				for _, spelt := range []string{key.name, strings.ToUpper(key.name)} {
					content, r := []byte(spelt+": "+sample), new(report)
					at := readMap(r, "sample.yaml", content, "a sample")
					decode(r, at, at.doc.root, reflect.New(kind).Interface())
					if err := c.check(name, content); r.err() == nil {
						require.NoError(t, err, "a false alarm for %s in %s", content, name)
					} else if slices.Contains(exact, sample) && key.id != "loadKeys.Headers" {
						require.Error(t, err, "%s passes %s, but %v", name, content, r.err())
					}
				}
			}
		}
	}
}

func TestTheSchemasKnowWordsAndRequiredKeys(t *testing.T) {
	c := newChecker(t)
	for content, fault := range map[string]string{
		"{name: a, SERVICES: [{name: b, launch: MANUAL, hostPolicy: x-mine, OnDisconnect: '', Why: a comment}]}": "",
		"{Services: [{Name: b}]}":                                               "missing property 'Name'",
		"{Name: a, Services: [{ImageID: b}]}":                                   "missing property 'Name'",
		"{Name: a, Services: [{Name: b, launch: never}]}":                       "/Services/0/launch",
		"{Name: a, Services: [{Name: b, RAMCommitment: '1,5G'}]}":               "/Services/0/RAMCommitment",
		"{Name: a, Services: [{Name: b, Endpoints: [{Name: c, Purpose: in}]}]}": "/Services/0/Endpoints/0/Purpose",
	} {
		_, _, refusal := Parse("a.yaml", []byte(content))
		if err := c.check("template.json", []byte(content)); fault == "" {
			assert.NoError(t, refusal, content)
			assert.NoError(t, err, content)
		} else {
			assert.Error(t, refusal, content)
			assert.ErrorContains(t, err, fault, content)
		}
	}
}
