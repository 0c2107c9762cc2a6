package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/compose"
	"serviced/domain/template"
)

func mapFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "map", KeepSpace: true, Usage: "replace an image, as `OLD,NEW`; may be repeated, and NEW may be empty"}
}

// source is a template, ready to send.
type source struct {
	api.Document
	compiled bool
	// warnings are those that compiling it gave, and have been shown.
	warnings []string
}

// news drops a master's warnings about the lines of a compiled template, which repeat those given about its files.
func (src source) news(warnings []string) []string {
	return slices.DeleteFunc(warnings, func(warning string) bool { return src.compiled && strings.HasPrefix(warning, src.Name) })
}

// nearMisses are the warnings about keys that are probably misspelt.
func (src source) nearMisses() []string {
	warnings := slices.Clone(src.warnings)
	if !src.compiled {
		_, warnings, _ = template.Parse(src.Name, src.Content) // a master reports any fault
	}
	return slices.DeleteFunc(warnings, func(warning string) bool { return !template.IsNearMiss(warning) })
}

// readTemplate leaves a template's file as it was saved if it can, so that a master's faults name its lines.
func (s *session) readTemplate(path string, images map[string]string) (source, error) {
	if len(images) == 0 && !isDirectory(path) && !isCompose(path) {
		doc, err := s.readDocument(path)
		return source{Document: doc}, err
	}
	compiled, warnings, err := s.compile(path, images)
	if path == "-" {
		path = "stdin"
	}
	return source{Document: api.Document{Name: path + " (compiled)", Content: []byte(compiled)}, compiled: true, warnings: warnings}, err
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && info.IsDir()
}

// isCompose does not look into a pipe, which can be read only once.
func isCompose(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && (info.IsDir() || info.Mode().IsRegular()) && compose.Is(path)
}

// compile reads a template or a Compose file, and gives it as JSON.
func (s *session) compile(path string, images map[string]string) (text string, warnings []string, err error) {
	var t *domain.Template
	switch {
	case path == "-":
		var doc api.Document
		if doc, err = s.readDocument(path); err == nil {
			t, warnings, err = template.Parse(doc.Name, doc.Content)
		}
	case isCompose(path):
		t, warnings, err = compose.Read(path)
	default:
		t, warnings, err = template.Compile(path, images)
		images = nil
	}
	s.warn(warnings...)
	if err != nil {
		return "", nil, err
	}
	if len(images) > 0 {
		t.ID = "" // it is a hash of what is about to change
		s.warn(mapImages(t, images)...)
	}
	text, err = formatJSON(t)
	return text, warnings, err
}

// mapImages does for a template that is already read what template.Compile does as it reads.
func mapImages(t *domain.Template, images map[string]string) (warnings []string) {
	used := map[string]bool{}
	for i := range t.Services {
		warnings = append(warnings, mapDefinition(&t.Services[i], images, used)...)
	}
	return append(warnings, unusedMappings(images, used)...)
}

// mapDefinition replaces the images of a service and those below it, and notes in used which it has met.
func mapDefinition(def *domain.Definition, images map[string]string, used map[string]bool) (warnings []string) {
	if image, mapped := images[def.ImageID]; mapped {
		used[def.ImageID], def.ImageID = true, image
		if image == "" && def.Command == "" {
			warnings = append(warnings, fmt.Sprintf("the image of %s is mapped to nothing and it has no Command, so it runs nothing", def.Name))
		}
	}
	for i := range def.Services {
		warnings = append(warnings, mapDefinition(&def.Services[i], images, used)...)
	}
	return warnings
}

func unusedMappings(images map[string]string, used map[string]bool) (warnings []string) {
	for _, image := range sortedKeys(images) {
		if !used[image] {
			warnings = append(warnings, fmt.Sprintf("no service has the image %q, so mapping it does nothing", image))
		}
	}
	return warnings
}
