package template

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"serviced/domain"
)

// ZenPack is one of a ZenPack's service files: a definition, and where in an application it goes.
type ZenPack struct {
	ServicePath       string            `json:"servicePath"`
	ServiceDefinition domain.Definition `json:"serviceDefinition"`
}

// ParseZenPack reads a ZenPack's service file. A service that has a command but no image gets the one given.
// An error is of type Faults.
func ParseZenPack(name string, content []byte, image string) (pack *ZenPack, warnings []string, err error) {
	var inherit func(*domain.Definition)
	inherit = func(def *domain.Definition) {
		if def.Command != "" {
			def.ImageID = cmp.Or(strings.TrimSpace(def.ImageID), image)
		}
		for i := range def.Services {
			inherit(&def.Services[i])
		}
	}
	return newCompiler(nil).zenPackFile(name, content, func(_ *place, def *domain.Definition) { inherit(def) })
}

// CompileZenPack reads a ZenPack's service file from disk. A config file with no Content is read from -CONFIGS- beside it.
func CompileZenPack(path string) (pack *ZenPack, warnings []string, err error) {
	c := newCompiler(nil)
	content, ok := c.readFile(path)
	if !ok {
		return nil, nil, c.err()
	}
	return c.zenPackFile(path, content, func(at *place, def *domain.Definition) {
		at.doc.included = map[string]string{}
		c.emptyConfigs(at, filepath.Join(filepath.Dir(path), configsDir), def)
	})
}

func (c *compiler) zenPackFile(name string, content []byte, complete func(*place, *domain.Definition)) (*ZenPack, []string, error) {
	c.draft = false
	pack, doc := new(ZenPack), readDocument(c.report, name, content)
	switch at := top(doc); {
	case doc == nil:
	case doc.root.kind == listNode:
		c.fault(at, "this is a list, not a ZenPack's service file: import a list of deployed services without --parent")
	case !at.field("serviceDefinition").given():
		c.fault(at.field("serviceDefinition"), `is required: a ZenPack's service file is {"servicePath": "/", "serviceDefinition": {...}}`)
	case !at.field("servicePath").given():
		c.fault(at.field("servicePath"), `is required: "/" is the application's top service`)
	default:
		from, _ := at.field("servicePath").find()
		decode(c.report, at.field("servicePath"), from, &pack.ServicePath)
		at = at.field("serviceDefinition")
		pack.ServiceDefinition = *c.lone(at, func(def *domain.Definition) { complete(at, def) })
	}
	if err := c.err(); err != nil {
		return nil, c.warningLines(), err
	}
	return pack, c.warningLines(), nil
}

func (c *compiler) emptyConfigs(at *place, dir string, def *domain.Definition) {
	for label, file := range sorted(def.ConfigFiles) {
		if file.Content != "" {
			continue
		}
		at := at.field("ConfigFiles").entry(label).field("Content")
		path := filepath.Join(dir, filepath.Clean("/"+cmp.Or(file.Filename, label)))
		if _, err := os.Lstat(path); err != nil {
			c.warn(at, "is empty and there is no %s, so the instance gets an empty file", path)
			continue
		}
		file.Content, at.doc.included[at.key()] = c.readText(path), path
		def.ConfigFiles[label] = file
	}
	for i := range def.Services {
		c.emptyConfigs(at.field("Services").item(i), dir, &def.Services[i])
	}
}

// Parents lists the services of an application that its ServicePath leads to from the root. A part of the path matches a child
// by a tag, or after = by its name. Services that only group others are looked through, as later releases added such levels.
func (p *ZenPack) Parents(t *Tree) []*domain.Service {
	children := t.children()
	found := children[""]
	for part := range strings.SplitSeq(p.ServicePath, "/") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		name, byName := strings.CutPrefix(part, "=")
		var next []*domain.Service
		var search func(parent *domain.Service)
		search = func(parent *domain.Service) {
			for _, s := range children[parent.ID] {
				if byName && s.Name == name || !byName && slices.Contains(s.Tags, part) {
					next = append(next, s)
				} else if s.Runtime() == "" {
					search(s)
				}
			}
		}
		for _, s := range found {
			search(s)
		}
		found = next
	}
	return found
}
