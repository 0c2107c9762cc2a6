// Package compose reads a Compose file as a template. It uses no network. What it honours is described in docs/compose.md.
package compose

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"serviced/domain"
	"serviced/domain/internal/yamldoc"
	"serviced/domain/template"
)

// The files that are looked for in a directory, in Compose's order.
var (
	mainFiles     = []string{"compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"}
	overrideFiles = []string{"compose.override.yml", "compose.override.yaml", "docker-compose.override.yml", "docker-compose.override.yaml"}
)

var servicesAsMap = regexp.MustCompile(`(?m)^services:\s*\n\s+[\w.][\w.-]*:`)

// Is reports whether a path is a Compose file, or a directory that holds one and is not a template's.
// A file is known by its services being a map, or else by its name.
func Is(path string) bool {
	if isDir(path) {
		return len(present(path, mainFiles)) > 0 && len(present(path, []string{"service.json", "service.yaml", "service.yml"})) == 0
	}
	var r reader
	content, _ := r.text(path)
	return isText(path, content)
}

// IsDocument is Is for a file's content.
func IsDocument(name string, content []byte) bool {
	content, _, _ = template.ReadText(name, content)
	return isText(name, content)
}

func isText(path string, content []byte) bool {
	// Parsing takes a hundred times the size, and what is larger can only be a template or be refused.
	if len(content) > maxFileBytes {
		return servicesAsMap.Match(content[:maxFileBytes])
	}
	if documents, err := yamldoc.Bodies(content); err == nil && len(documents) > 0 {
		for key, value := range members(documents[0]) {
			if name := strings.ToLower(key.Value); name == "services" && value.Kind != yaml.ScalarNode {
				return value.Kind == yaml.MappingNode
			}
		}
		if _, line := descend(documents[0], "include"); line > 0 {
			return true
		}
	}
	return strings.Contains(strings.ToLower(filepath.Base(path)), "compose") || servicesAsMap.Match(content)
}

// Read makes a template of a Compose file, or of the one in a directory together with its override file. Variables come from
// the environment and from .env beside the file. An error is of type template.Faults, and comes with the warnings.
func Read(path string) (t *domain.Template, warnings []string, err error) {
	r := new(reader)
	r.open(path)
	return r.finish()
}

func (r *reader) finish() (t *domain.Template, warnings []string, err error) {
	if len(r.faults) == 0 {
		if p := r.load(); p != nil {
			t = r.convert(p)
		}
	}
	for _, warning := range inOrder(r.warnings) {
		r.notes = append(r.notes, warning.String())
	}
	if len(r.faults) > 0 {
		return nil, r.notes, inOrder(r.faults)
	}
	return t, r.notes, nil
}

func inOrder(faults template.Faults) template.Faults {
	slices.SortFunc(faults, func(a, b template.Fault) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(faults)
}

func (r *reader) open(path string) {
	if !isDir(path) {
		r.addSource(path)
		return
	}
	mains, overrides := present(path, mainFiles), present(path, overrideFiles)
	if len(mains) == 0 {
		r.faultIn(path, 0, "the directory holds no compose.yaml or docker-compose.yml")
		return
	}
	for _, files := range [][]string{mains, overrides} {
		for i, file := range files {
			if i == 0 {
				r.addSource(file)
			} else {
				r.warnings = append(r.warnings, template.Fault{File: file, Message: "is ignored, as there is also " + filepath.Base(files[0])})
			}
		}
	}
}

func present(dir string, names []string) (paths []string) {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
