// Package template reads, checks, deploys and evaluates application templates. It uses no network and no clock.
// The format is described in docs/templates.md.
package template

import (
	"crypto/md5" //nolint:gosec // The format names a template by its MD5; nothing is trusted for it.
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
)

// Parse reads a template in JSON or YAML, and gives it its ID. The name is the file's, for messages.
// An error is of type Faults, and comes with the warnings, which often explain it.
func Parse(name string, content []byte) (t *domain.Template, warnings []string, err error) {
	c := newCompiler(nil)
	return c.finish(c.file(name, content))
}

const nearMiss = "unknown key, ignored: did you mean"

// IsNearMiss reports whether a warning is about a key that is probably misspelt.
func IsNearMiss(warning string) bool { return strings.Contains(warning, ": "+nearMiss+" ") }

// ParseService reads a deployed service in JSON or YAML, and checks it as ValidateService does.
func ParseService(name string, content []byte) (s *domain.Service, warnings []string, err error) {
	v := newValidator()
	if at := readMap(v.report, name, content, "a service"); at != nil {
		s = new(domain.Service)
		decode(v.report, at, at.doc.root, s)
		normalize(v.report, at, &s.Settings)
		v.service(at, s)
	}
	if err := v.err(); err != nil {
		return nil, v.warningLines(), err
	}
	return s, v.warningLines(), nil
}

// readMap reads a file that must hold a map. It is nil after a fault.
func readMap(r *report, name string, content []byte, what string) *place {
	doc := readDocument(r, name, content)
	if doc == nil {
		return nil
	}
	if doc.root.kind != mapNode {
		r.fault(top(doc), "%s must be a map of keys such as Name, not %s", what, doc.root)
		return nil
	}
	return top(doc)
}

// compiler turns files into one template.
type compiler struct {
	*validator
	images    map[string]string
	mapped    map[string]bool // the images that some service has
	bytesRead int
	places    []*place // of every definition, each before its children
}

func newCompiler(images map[string]string) *compiler {
	v := newValidator()
	v.draft = true
	return &compiler{validator: v, images: images, mapped: map[string]bool{}}
}

func (c *compiler) file(name string, content []byte) *domain.Template {
	at := readMap(c.report, name, content, "a template")
	switch {
	case at == nil:
		return nil
	case at.field("Services").given():
	case at.field("serviceDefinition").given():
		return c.zenPack(at)
	case looksLikeJob(at):
		c.fault(at, "this is a job, not a template: run it with `serviced job run`")
		return nil
	case anyGiven(at, "Command", "ImageID"):
		c.fault(at, "this is a service, not a template: list it under Services, or compile the directory that holds it; "+
			"if it is a job, run it with `serviced job run`")
		return nil
	}
	t := new(domain.Template)
	decode(c.report, at, at.doc.root, t)
	if c.read.overflows() {
		return nil
	}
	if t.Name == "" {
		c.fault(at.field("Name"), "is required")
	}
	if len(t.Services) == 0 {
		c.faultAtDeploy(at.field("Services"), noServices)
	}
	if len(t.ConfigFiles) > 0 {
		c.warn(at.field("ConfigFiles"), "does nothing here: only a service's ConfigFiles are written")
	}
	c.definitions(at.field("Services"), t.Services)
	return t
}

// zenPack makes a template of the one service that a ZenPack's file wraps.
func (c *compiler) zenPack(at *place) *domain.Template {
	c.warn(at.field("servicePath"), "is ignored: the ZenPack's service becomes an application of its own; `serviced import --parent` adds it to another")
	return templateOf(c.lone(at.field("serviceDefinition"), func(*domain.Definition) {}))
}

func templateOf(def *domain.Definition) *domain.Template {
	return &domain.Template{Name: def.Name, Version: def.Version, Description: def.Description, Services: []domain.Definition{*def}}
}

func (c *compiler) definitions(at *place, siblings []domain.Definition) {
	taken := make(map[string]bool, len(siblings))
	for i := range siblings {
		def, at := &siblings[i], at.item(i)
		c.places = append(c.places, at)
		c.definition(at, def)
		if taken[def.Name] {
			c.fault(at.field("Name"), nameTaken, quote(def.Name))
		}
		taken[def.Name] = true
		c.definitions(at.field("Services"), def.Services)
	}
}

// definition completes and checks one service, but not its children.
func (c *compiler) definition(at *place, def *domain.Definition) {
	if image, ok := c.images[def.ImageID]; ok {
		c.mapped[def.ImageID] = true
		if def.ImageID = image; image == "" && def.Command == "" {
			c.warn(at.field("ImageID"), "is mapped to nothing and there is no Command, so the service runs nothing")
		}
	}
	normalize(c.report, at, &def.Settings)
	if def.Launch == "" {
		def.Launch = domain.LaunchAuto
	}
	c.settings(at, "Command", def.Command, &def.Settings)
	c.idleKeys(at, def.Command, def.Instances.First(), &def.Settings)
	c.syntax(at, "Command", def.Command, &def.Settings)
	c.limits(at.field("Instances"), def.Instances)
	c.uncounted(at.field("Instances"), def.Instances != domain.InstanceLimits{}, &def.Settings)
	c.advise(at, def)
}

// advise warns of what is valid but can hardly be meant.
func (c *compiler) advise(at *place, def *domain.Definition) {
	runnable := def.ImageID != "" || def.Command != ""
	if runnable && !def.EveryHost && len(def.Services) == 0 && !anyGiven(at, "Instances", "Workers") {
		c.warn(at.field("Instances"), "is not set, so %s has 0 instances and runs nothing: set it to 1 or more", quote(def.Name))
	}
	adviseOnContext(c.report, at, def.Context)
}

func adviseOnContext(r *report, at *place, context map[string]any) {
	for key, value := range sorted(context) {
		if n, ok := value.(float64); ok && math.Abs(n) >= 1e6 {
			r.warn(at.field("Context").entry(key), "is a number that templates print as %v: put it in quotes to keep its spelling", n)
		}
	}
}

// relations checks what concerns several services as a deploy will, but while a fault can still be given its line.
func (c *compiler) relations(t *domain.Template) {
	places := make(map[string]*place, len(c.places))
	all := Deployment{NewID: func() string {
		id := strconv.Itoa(len(places))
		places[id] = c.places[len(places)]
		return id
	}}.flatten(nil, t.Services, "")
	tree, placeOf := newTree(all, c.programs), func(s *domain.Service) *place { return places[s.ID] }
	tree.checkOrder(c.report, placeOf)
	tree.checkGroups(c.report, placeOf)
	tree.adviseOnData(c.report, placeOf)
}

func (c *compiler) finish(t *domain.Template) (*domain.Template, []string, error) {
	if c.err() == nil {
		c.relations(t)
	}
	if err := c.err(); err != nil {
		return nil, c.warningLines(), err
	}
	for _, image := range slices.Sorted(maps.Keys(c.images)) {
		if !c.mapped[image] {
			c.warnIn("", 0, "no service has the image %s, so mapping it does nothing", quote(image))
		}
	}
	t.ID = ""
	encoded, err := json.Marshal(t)
	if err != nil {
		return nil, c.warningLines(), fmt.Errorf("encode template %s: %w", quote(t.Name), err)
	}
	sum := md5.Sum(encoded) //nolint:gosec // See the import.
	t.ID = hex.EncodeToString(sum[:])
	return t, c.warningLines(), nil
}
