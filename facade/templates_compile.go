package facade

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/compose"
	"serviced/domain/template"
)

// Compile checks a template, or makes one of a Compose file. It stores nothing, and reads nothing of the master's.
func (Templates) Compile(_ context.Context, source api.Source) (api.Compiled, error) {
	name, content := cmp.Or(source.File.Name, "file"), source.File.Content
	if !compose.IsDocument(name, content) {
		parsed, warnings, err := template.Parse(name, content)
		if err != nil {
			return api.Compiled{}, withWarnings(err, warnings)
		}
		if source.Project != "" || len(source.Variables) > 0 {
			warnings = append(warnings, "Project and Variables do nothing, as "+name+" is not a Compose file")
		}
		return api.Compiled{Name: parsed.Name, Template: api.Document{Name: name, Content: content}, Warnings: warnings}, nil
	}
	made, warnings, err := compose.ReadUpload(compose.Upload{Name: name, Content: content, Project: source.Project, Variables: source.Variables})
	if err != nil {
		return api.Compiled{}, withWarnings(domain.Errorf(domain.Invalid, "%v", err), warnings)
	}
	if content, err = json.MarshalIndent(made, "", "  "); err != nil {
		return api.Compiled{}, fmt.Errorf("encode the template: %w", err)
	}
	return api.Compiled{Name: made.Name, Template: api.Document{Name: name + " (compiled)", Content: content}, Compose: true, Warnings: warnings}, nil
}
