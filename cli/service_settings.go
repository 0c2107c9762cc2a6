package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

const (
	// maxAmendTries bounds a race in which each lost try is someone else's success.
	maxAmendTries = 50
	storesOnly    = "A change is stored as a revision, and reaches running instances when they are restarted."
)

func serviceSettingsCommands() []*cli.Command {
	return []*cli.Command{{
		Name:  "config",
		Usage: "Show and edit a service's configuration files",
		Subcommands: []*cli.Command{{
			Name: "list", ArgsUsage: "SERVICE [FILE]",
			Usage:  "List the files as JSON, or print one with its templates unevaluated",
			Flags:  []cli.Flag{jsonFlag()},
			Action: withService(listConfig),
		}, {
			Name: "edit", ArgsUsage: "SERVICE FILE",
			Usage:       "Edit a file",
			Description: "On a terminal this opens $VISUAL or $EDITOR. Otherwise it reads the new text from standard input.\n" + storesOnly,
			Flags:       []cli.Flag{editorFlag()},
			Action:      withService(editConfig),
		}},
	}, {
		Name:  "variable",
		Usage: "Show and change the variables in a service's own Context",
		Subcommands: []*cli.Command{{
			Name: "list", ArgsUsage: "SERVICE",
			Usage:  "List the variables, each with its value",
			Flags:  []cli.Flag{jsonFlag()},
			Action: withService(listVariables),
		}, {
			Name: "get", ArgsUsage: "SERVICE KEY",
			Usage:  "Print a variable's value",
			Flags:  []cli.Flag{jsonFlag()},
			Action: withService(getVariable),
		}, {
			Name: "set", ArgsUsage: "SERVICE KEY VALUE",
			Usage:       "Set a variable to a string",
			Description: "Put -- before a VALUE that starts with a dash.\n" + storesOnly,
			Action:      withService(setVariable),
		}, {
			Name: "unset", ArgsUsage: "SERVICE KEY",
			Usage:       "Remove a variable",
			Description: storesOnly,
			Action:      withService(unsetVariable),
		}},
	}}
}

// withService makes the action of a command that starts from the service that its first argument names.
func withService(act func(*session, domain.Service) error) cli.ActionFunc {
	return remote(func(s *session) error {
		match, err := s.findService(s.arg(0))
		if err != nil {
			return err
		}
		service, err := s.cluster.Service(s.ctx, match.ID)
		if err != nil {
			return err
		}
		return act(s, service)
	})
}

// amendment changes one part of a service.
type amendment struct {
	what   string
	part   func(*domain.Service) any
	change func(*domain.Service)
}

// amend makes the change again on a newer copy of the service, as long as others changed only other parts.
func (s *session) amend(service domain.Service, a amendment) error {
	original := a.part(&service)
	for try := 1; ; try++ {
		a.change(&service)
		content, err := json.Marshal(service)
		if err != nil {
			return fmt.Errorf("encode %s: %w", service.Name, err)
		}
		result, err := s.cluster.EditService(s.ctx, service.ID, api.Document{Name: service.Name, Content: content})
		if domain.KindOf(err) != domain.Conflict || try == maxAmendTries {
			return s.report(result, err)
		}
		newer, readErr := s.cluster.Service(s.ctx, service.ID)
		switch theirs := a.part(&newer); {
		case readErr != nil || newer.UpdatedAt.Equal(service.UpdatedAt):
			return err
		case !reflect.DeepEqual(theirs, original) && !reflect.DeepEqual(theirs, a.part(&service)):
			return domain.Errorf(domain.Conflict, "someone else changed %s of %s meanwhile, so yours was not stored; look at theirs first", a.what, service.Name)
		}
		service = newer
	}
}

func listConfig(s *session, service domain.Service) error {
	if s.NArg() == 1 {
		return s.printJSON(struct{ ConfigFiles []string }{sortedKeys(service.ConfigFiles)})
	}
	key, err := findConfig(&service, s.arg(1))
	if err != nil || s.Bool("json") {
		return s.show(service.ConfigFiles[key], err)
	}
	s.writeText(service.ConfigFiles[key].Content)
	return nil
}

// findConfig takes a file's key in ConfigFiles, or else its Filename.
func findConfig(service *domain.Service, name string) (key string, err error) {
	if _, found := service.ConfigFiles[name]; found {
		return name, nil
	}
	keys := sortedKeys(service.ConfigFiles)
	if i := slices.IndexFunc(keys, func(key string) bool { return service.ConfigFiles[key].Filename == name }); i >= 0 {
		return keys[i], nil
	}
	return "", lacks(service, "configuration file", name, keys)
}

func editConfig(s *session, service domain.Service) error {
	key, err := findConfig(&service, s.arg(1))
	if err != nil {
		return err
	}
	file := service.ConfigFiles[key]
	return s.edit(draft{
		text:      file.Content,
		extension: path.Ext(file.Filename),
		command:   "serviced service config edit " + service.ID + " " + shellWord(key),
		save: func(doc api.Document) error {
			if !utf8.Valid(doc.Content) {
				return fmt.Errorf("%s is not UTF-8 text; nothing was changed", doc.Name)
			}
			return s.amend(service, amendment{
				what: key,
				part: func(service *domain.Service) any {
					file, found := service.ConfigFiles[key]
					return []any{file.Content, found}
				},
				change: func(service *domain.Service) {
					file := service.ConfigFiles[key]
					file.Content = string(doc.Content)
					service.ConfigFiles[key] = file
				},
			})
		},
	})
}

func listVariables(s *session, service domain.Service) error {
	if s.Bool("json") {
		variables := map[string]any{}
		maps.Copy(variables, service.Context)
		return s.printJSON(variables)
	}
	if len(service.Context) == 0 {
		s.notef("no variables found; set one with: serviced service variable set %s KEY VALUE", shellWord(s.arg(0)))
	}
	for _, key := range sortedKeys(service.Context) {
		s.linef("%s %s", key, variableText(service.Context[key]))
	}
	return nil
}

// variableText is a string as it is, and anything else as JSON.
func variableText(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	text, _ := json.Marshal(value) // it came from JSON
	return string(text)
}

func getVariable(s *session, service domain.Service) error {
	value, found := service.Context[s.arg(1)]
	switch {
	case !found:
		return lacks(&service, "variable", s.arg(1), sortedKeys(service.Context))
	case s.Bool("json"):
		return s.printJSON(value)
	}
	s.writeText(variableText(value) + "\n")
	return nil
}

func setVariable(s *session, service domain.Service) error {
	key, value := s.arg(1), s.arg(2)
	switch {
	case strings.TrimSpace(key) == "":
		return usageErrorf("the variable's name is empty")
	case !utf8.ValidString(key) || !utf8.ValidString(value):
		return usageErrorf("KEY and VALUE must be UTF-8 text")
	}
	return s.amendVariable(service, key, func(context map[string]any) { context[key] = value })
}

func unsetVariable(s *session, service domain.Service) error {
	key := s.arg(1)
	if _, found := service.Context[key]; !found {
		return lacks(&service, "variable", key, sortedKeys(service.Context))
	}
	return s.amendVariable(service, key, func(context map[string]any) { delete(context, key) })
}

func (s *session) amendVariable(service domain.Service, key string, change func(context map[string]any)) error {
	return s.amend(service, amendment{
		what: "the variable " + key,
		part: func(service *domain.Service) any {
			value, found := service.Context[key]
			return []any{value, found}
		},
		change: func(service *domain.Service) {
			if service.Context == nil {
				service.Context = map[string]any{}
			}
			change(service.Context)
		},
	})
}

func lacks(service *domain.Service, what, name string, known []string) error {
	has := "it has none"
	if len(known) > 0 {
		has = "it has " + strings.Join(known, ", ")
	}
	return domain.Errorf(domain.NotFound, "%s has no %s %q; %s", service.Name, what, name, has)
}

// sortedKeys is never nil.
func sortedKeys[V any](m map[string]V) []string {
	return append([]string{}, slices.Sorted(maps.Keys(m))...)
}
