package template

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"serviced/domain"
)

// schema is JSON Schema of draft 7, which editors know best. Validators ignore the keys that end in Message, and editors show them.
type schema map[string]any

func (s schema) with(more schema) schema {
	merged := maps.Clone(s)
	maps.Copy(merged, more)
	return merged
}

// A schemaMaker describes what the decoder accepts. Where JSON and YAML differ, it allows both.
type schemaMaker struct {
	definitions map[string]schema
	// described are the entries of keyDescriptions that have been asked for.
	described map[string]bool
}

// schemaFiles are the schemas by their files' names, and the keys that they describe.
func schemaFiles() (files map[string]schema, described map[string]bool) {
	files, described = map[string]schema{}, map[string]bool{}
	add := func(name, title string, root reflect.Type, more schema) {
		m := &schemaMaker{definitions: map[string]schema{}, described: described}
		files[name+".json"] = m.object(root).with(more).with(schema{
			"$schema": "http://json-schema.org/draft-07/schema#", "title": title, "type": "object", "definitions": m.definitions,
		})
	}
	add("template", "A template for serviced", reflect.TypeFor[domain.Template](), requires("Name", "serviceDefinition"))
	add("service", "One service of a template's directory", reflect.TypeFor[domain.Definition](), nil)
	add("job", "A job for serviced", reflect.TypeFor[jobFile](), nil)
	return files, described
}

// anyCase is a pattern for one of the words in any letter case. JSON Schema has no flag for that.
func anyCase(words ...string) string {
	var patterns []string
	for _, word := range words {
		pattern := ""
		for _, r := range word {
			if unicode.IsLetter(r) {
				pattern += fmt.Sprintf("[%c%c]", unicode.ToUpper(r), unicode.ToLower(r))
			} else {
				pattern += regexp.QuoteMeta(string(r))
			}
		}
		patterns = append(patterns, pattern)
	}
	return strings.Join(patterns, "|")
}

// requires asks for the first key, unless one of the keys is there in any letter case.
func requires(keys ...string) schema {
	return schema{
		"if":   schema{"propertyNames": schema{"not": schema{"pattern": "^(" + anyCase(keys...) + ")$"}}},
		"then": schema{"required": keys[:1]},
	}
}

// spelling allows the types, and text that matches the pattern. Null leaves any key unset.
func spelling(pattern, mustBe string, types ...string) schema {
	return schema{"type": append(types, "string", "null"), "pattern": `^\s*(` + pattern + `)\s*$`, "patternErrorMessage": "Must be " + mustBe}
}

func oneOfWords[S ~string](known []S, further ...string) schema {
	var words []string
	for _, word := range known {
		words = append(words, string(word))
	}
	pattern := strings.Join(append(further, anyCase(words...), ""), "|")
	return spelling(pattern, "one of "+strings.Join(words, ", ")).with(schema{"examples": words})
}

const numberPattern = `[-+]?[0-9._]+([eE][-+]?[0-9]+)?`

func wholeNumber(least, most int) schema {
	return spelling(numberPattern, "a whole number", "integer").with(schema{"minimum": least, "maximum": most})
}

// wordKeys are the keys whose text is one of a few words.
func wordKeys() map[string]schema {
	return map[string]schema{
		"Settings.Launch":        oneOfWords(launchModes),
		"Settings.OnDisconnect":  oneOfWords(disconnectModes),
		"Settings.HostPolicy":    oneOfWords(hostPolicies, anyCase(domain.CustomStrategyPrefix)+".+"),
		"Settings.ChangeOptions": {"type": []string{"array", "null"}, "items": oneOfWords(changeOptions)},
		"UpdatePolicy.Order":     oneOfWords(updateOrders),
		"Endpoint.Purpose":       oneOfWords(purposes),
		"Endpoint.Protocol":      oneOfWords(transports),
		"AddressConfig.Protocol": oneOfWords(transports),
		"HostPort.Protocol":      oneOfWords(transports),
		"PublicPort.Protocol":    oneOfWords(publicProtocols),
		"Timetable.Overlap":      oneOfWords(overlapRules),
		"Timetable.Missed":       oneOfWords(missedRules),
	}
}

// A schemaKey is a key of one kind of map. Its ID is TYPE.NAME, for the Go type that declares it.
type schemaKey struct {
	id, name string
	of       reflect.Type
}

// keysOf are a type's fields, and the keys that the decoder reads beside them.
func keysOf(t reflect.Type) (keys []schemaKey) {
	for _, field := range shapes()[t].fields {
		owner := t
		if last := len(field.Index) - 1; last > 0 {
			owner = t.FieldByIndex(field.Index[:last]).Type
		}
		keys = append(keys, schemaKey{owner.Name() + "." + field.Name, field.Name, field.Type})
	}
	further := func(owner, name string, example any) {
		keys = append(keys, schemaKey{owner + "." + name, name, reflect.TypeOf(example)})
	}
	switch t {
	case reflect.TypeFor[domain.Template]():
		further("Template", "serviceDefinition", domain.Definition{})
	case reflect.TypeFor[domain.Definition](), reflect.TypeFor[jobFile]():
		further("Settings", "Runs", map[string]string{})
	case reflect.TypeFor[domain.Endpoint]():
		further("Endpoint", "VHosts", []string{})
	}
	return keys
}

// object has each key in its usual spelling, for completion, and again as a pattern, so that it is checked in any case.
func (m *schemaMaker) object(t reflect.Type) schema {
	properties := map[string]schema{}
	patterns := map[string]schema{`^([#/_.$]|` + anyCase("x-") + "|(" + anyCase("comment", "comments") + ")$)": {}}
	for _, key := range keysOf(t) {
		value := wordKeys()[key.id]
		if value == nil {
			value = m.value(key.of, key.name)
		}
		patterns["^"+anyCase(key.name)+"$"] = value
		properties[key.name], m.described[key.id] = schema{"allOf": []schema{value}, "description": keyDescriptions[key.id]}, true
		if t == reflect.TypeFor[jobFile]() && slices.Contains([]string{"Services", "Instances", "EveryHost", "Workers", "Colocate"}, key.name) {
			properties[key.name] = schema{"deprecationMessage": "A job cannot have this key."}
		}
	}
	return schema{
		"type": []string{"object", "null"}, "properties": properties, "patternProperties": patterns,
		"additionalProperties": schema{"deprecationMessage": "serviced ignores this key. If it is a comment, start it with _ or x-."},
	}
}

// shared refers to a definition, which it makes at the first call.
func (m *schemaMaker) shared(name string, define func() schema) schema {
	if _, known := m.definitions[name]; !known {
		m.definitions[name] = nil // ends the descent into a type that holds itself
		m.definitions[name] = define()
	}
	return schema{"$ref": "#/definitions/" + name}
}

// value follows decoder.value and decoder.special.
func (m *schemaMaker) value(t reflect.Type, key string) schema {
	plain := func(name string, s schema) schema { return m.shared(name, func() schema { return s }) }
	switch t {
	case reflect.TypeFor[domain.Size](), reflect.TypeFor[domain.Bytes]():
		return plain("size", spelling("("+numberPattern+`\s*([KkMmGgTtPpEe][Ii]?)?[Bb]?)?`, "a size such as 256M or 1.5G", "number"))
	case reflect.TypeFor[seconds](), reflect.TypeFor[wholeSeconds]():
		return plain("time", spelling("("+numberPattern+`\s*(d|h|m|s|ms|us|µs|ns)?\s*)+`, "a time such as 90s, 30m or 2d", "number"))
	case reflect.TypeFor[any](), reflect.TypeFor[params](), reflect.TypeFor[headerLines]():
		return schema{}
	case reflect.TypeFor[json.RawMessage]():
		return schema{"type": []string{"object", "null"}}
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return m.value(t.Elem(), key)
	case t.Kind() == reflect.Struct:
		return m.shared(t.Name(), func() schema { return m.object(t).with(shortForm(t)) })
	case t.Kind() == reflect.Slice:
		list := schema{"type": []string{"array", "null"}, "items": m.value(t.Elem(), "")}
		if slices.Contains(loneItemKeys, key) {
			list["type"] = []string{"array", "string", "number", "boolean", "null"}
		}
		if t.Elem() == reflect.TypeFor[domain.Definition]() || t.Elem() == reflect.TypeFor[domain.Endpoint]() {
			list["items"] = schema{"allOf": []any{list["items"], requires("Name")}}
		}
		return list
	case t.Kind() == reflect.Map:
		return schema{"type": []string{"object", "null"}, "additionalProperties": m.value(t.Elem(), "")}
	case t.Kind() == reflect.String:
		return plain("text", schema{"type": []string{"string", "number", "boolean", "null"}})
	case t.Kind() == reflect.Bool:
		return plain("truth", spelling(anyCase("true", "yes", "on", "false", "no", "off"), "true or false", "boolean"))
	case t.Kind() == reflect.Uint16:
		return plain("port", wholeNumber(0, math.MaxUint16))
	case zero.CanFloat():
		return plain("number", spelling(numberPattern, "a number", "number"))
	case zero.CanUint():
		return plain("count", wholeNumber(0, math.MaxInt32))
	default:
		return plain("whole", wholeNumber(math.MinInt32, math.MaxInt32))
	}
}

// shortForm allows the one value that may stand for a map.
func shortForm(t reflect.Type) schema {
	switch t {
	case reflect.TypeFor[domain.InstanceLimits]():
		return wholeNumber(0, domain.MaxInstances).with(schema{"type": []string{"integer", "object", "string", "null"}})
	case reflect.TypeFor[domain.SecretUse]():
		return schema{"type": []string{"string", "object", "number", "boolean", "null"}}
	default:
		return nil
	}
}
