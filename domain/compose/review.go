package compose

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/compose-spec/compose-go/v2/schema"
	"github.com/xrash/smetrics"
	"go.yaml.in/yaml/v3"

	"serviced/domain/template"
)

const (
	extension = "x-serviced"
	// unknownPrefix gets a key that the library would refuse past it, to be named in a warning.
	unknownPrefix = "x-serviced-unknown-"
)

// rule is as much of a JSON schema as tells which keys a map may have.
type rule struct {
	Ref                                         string           `json:"$ref"`
	Defs                                        map[string]*rule `json:"$defs"`
	Definitions                                 map[string]*rule
	Properties, PatternProperties               map[string]*rule
	AdditionalProperties, UnevaluatedProperties any
	Items                                       *rule
	AllOf, AnyOf, OneOf                         []*rule
}

var specification = sync.OnceValues(func() (*rule, error) {
	root := new(rule)
	return root, json.Unmarshal([]byte(schema.Schema), root)
})

// reviewer looks at a file's keys while they still have their lines and their spelling.
type reviewer struct {
	*reader
	file    string
	root    *rule
	seen    map[*yaml.Node]bool
	changed bool
}

func (r *reader) review(s *source) error {
	root, err := specification()
	if err != nil {
		return fmt.Errorf("read the Compose schema: %w", err)
	}
	v := reviewer{reader: r, file: s.name, root: root, seen: map[*yaml.Node]bool{}}
	for _, document := range s.documents {
		if document.Kind != yaml.MappingNode {
			r.faultIn(s.name, document.Line, "a Compose file must be a map of keys such as services")
		}
		v.value("", document, []*rule{root})
	}
	if !v.changed {
		return nil
	}
	var content bytes.Buffer
	encoder := yaml.NewEncoder(&content)
	for _, document := range s.documents {
		if err := encoder.Encode(document); err != nil {
			return err
		}
	}
	err = encoder.Close()
	s.content = content.Bytes()
	return err
}

// flatten makes one rule of all that might apply to a value.
func (v *reviewer) flatten(into *rule, rules []*rule) *rule {
	for _, r := range rules {
		if r == nil {
			continue
		}
		maps.Copy(into.Properties, r.Properties)
		maps.Copy(into.PatternProperties, r.PatternProperties)
		if r.AdditionalProperties == false || r.UnevaluatedProperties == false {
			into.AdditionalProperties = false
		}
		if r.Items != nil {
			into.Items = r.Items
		}
		name := r.Ref[strings.LastIndexByte(r.Ref, '/')+1:]
		v.flatten(into, slices.Concat([]*rule{v.root.Defs[name], v.root.Definitions[name]}, r.AllOf, r.AnyOf, r.OneOf))
	}
	return into
}

func (v *reviewer) value(path string, n *yaml.Node, rules []*rule) {
	if n.Kind == yaml.ScalarNode || len(rules) == 0 || v.seen[n] {
		return
	}
	v.seen[n] = true
	allowed := v.flatten(&rule{Properties: map[string]*rule{}, PatternProperties: map[string]*rule{}}, rules)
	for key, value := range members(n) {
		at, inner := join(path, key.Value), allowed.rulesOf(key.Value)
		switch {
		case n.Kind == yaml.SequenceNode:
			v.value(at, value, []*rule{allowed.Items})
		case key.Value == extension:
			v.keepSpelling(value)
		case len(allowed.Properties) > 0 && strings.EqualFold(key.Value, extension):
			v.refuse(at, key, "keys are in lower case in a Compose file: write "+extension)
		case len(inner) == 0 && len(allowed.Properties) > 0 && allowed.AdditionalProperties == false:
			v.unknown(at, key, value, keysOf(allowed.Properties))
		default:
			v.value(at, value, inner)
		}
	}
}

func (r *rule) rulesOf(key string) (rules []*rule) {
	if known := r.Properties[key]; known != nil {
		return []*rule{known}
	}
	for pattern, known := range r.PatternProperties {
		if matched, err := regexp.MatchString(pattern, key); matched || err != nil {
			rules = append(rules, known)
		}
	}
	return rules
}

// unknown refuses a key that is surely a slip. Any other may be newer than the library.
func (v *reviewer) unknown(at string, key, value *yaml.Node, known []string) {
	plain := strings.ToLower(key.Value)
	near := slices.IndexFunc(known, func(name string) bool { return smetrics.WagnerFischer(plain, name, 1, 1, 1) <= min(2, len(name)/4) })
	_, imageLine := descend(value, "image")
	switch {
	case slices.Contains(known, plain):
		v.refuse(at, key, "keys are in lower case in a Compose file: write "+plain)
	case strings.Contains(plain, "\u00a0"):
		v.refuse(at, key, "a no-break space (U+00A0) stands where an ordinary space should")
	case near >= 0:
		v.refuse(at, key, "is not a Compose key: did you mean "+known[near]+"?")
	case at == key.Value && imageLine > 0 && value.Anchor == "":
		v.refuse(at, key, "looks like a service: indent it under services")
	default:
		key.Value, key.Tag, v.changed = unknownPrefix+key.Value, "!!str", true
	}
}

func (v *reviewer) refuse(at string, key *yaml.Node, message string) {
	v.faults = append(v.faults, template.Fault{File: v.file, Line: key.Line, Key: at, Message: message})
}

// keepSpelling quotes numbers such as 0644 and 1.10, which are text in a template but would reach it as 420 and 1.1.
func (v *reviewer) keepSpelling(n *yaml.Node) {
	if v.seen[n] {
		return
	}
	v.seen[n] = true
	if tag := n.ShortTag(); tag == "!!int" || tag == "!!float" || tag == "!!timestamp" {
		if number, err := strconv.ParseFloat(n.Value, 64); err != nil || strconv.FormatFloat(number, 'f', -1, 64) != n.Value {
			n.Tag, n.Style, v.changed = "!!str", yaml.DoubleQuotedStyle, true
		}
	}
	for _, value := range members(n) {
		v.keepSpelling(value)
	}
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
