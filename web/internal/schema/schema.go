// Package schema describes in JSON Schema what encoding/json makes of Go types.
package schema

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Schema is the part of JSON Schema that OpenAPI 3.1 documents of Go types need. The zero value allows anything.
type Schema struct {
	Ref                  string             `json:"$ref,omitempty"`
	Type                 any                `json:"type,omitempty"` // a name, or a list of them
	Format               string             `json:"format,omitempty"`
	ContentEncoding      string             `json:"contentEncoding,omitempty"`
	Description          string             `json:"description,omitempty"`
	Enum                 any                `json:"enum,omitempty"` // a slice
	AnyOf                []*Schema          `json:"anyOf,omitempty"`
	Items                *Schema            `json:"items,omitempty"`
	Properties           map[string]*Schema `json:"properties,omitempty"`
	AdditionalProperties *Schema            `json:"additionalProperties,omitempty"`
	Required             []string           `json:"required,omitempty"`
}

// Set collects the named schemas that other schemas refer to.
type Set struct {
	named map[reflect.Type]*Schema
	given map[reflect.Type]*Schema
	refs  map[*Schema]reflect.Type
	err   error
}

// NewSet makes an empty set.
func NewSet() *Set {
	return &Set{named: map[reflect.Type]*Schema{}, given: map[reflect.Type]*Schema{}, refs: map[*Schema]reflect.Type{}}
}

// Define gives a type a schema of its own.
func Define[T any](s *Set, schema Schema) { s.given[reflect.TypeFor[T]()] = &schema }

// Enum limits a type to some values.
func Enum[T ~string | ~int](s *Set, values ...T) {
	Define[T](s, Schema{Type: s.describe(reflect.TypeFor[T]()).Type, Enum: values})
}

// Of describes a value that is not nil. The references in it are empty until Named is called.
func (s *Set) Of(t reflect.Type) *Schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return s.Of(t.Elem())
	case t == reflect.TypeFor[time.Time]():
		return &Schema{Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[time.Duration]():
		return &Schema{Type: "integer", Description: "Nanoseconds"}
	case t == reflect.TypeFor[json.RawMessage]():
		return &Schema{}
	case s.given[t] == nil && (t.Kind() != reflect.Struct || t.Name() == ""):
		return s.describe(t)
	}
	if _, seen := s.named[t]; !seen {
		s.named[t] = s.given[t] // even nil ends the descent into a type that holds itself
		if s.given[t] == nil {
			s.named[t] = s.describe(t)
		}
	}
	ref := &Schema{}
	s.refs[ref] = t
	return ref
}

// Named fills in all references, and returns what they refer to. A schema has its type's name. Where types share a name,
// those outside the preferred package get their own package's name in front of it.
func (s *Set) Named(refPrefix, preferredPackage string) (map[string]*Schema, error) {
	bearers := map[string]int{}
	for t := range s.named {
		bearers[t.Name()]++
	}
	nameOf := func(t reflect.Type) string {
		if pkg := path.Base(t.PkgPath()); bearers[t.Name()] > 1 && pkg != preferredPackage {
			return strings.ToUpper(pkg[:1]) + pkg[1:] + t.Name()
		}
		return t.Name()
	}
	schemas := map[string]*Schema{}
	for t, schema := range s.named {
		if schemas[nameOf(t)] != nil {
			return nil, fmt.Errorf("two types would be named %s", nameOf(t))
		}
		schemas[nameOf(t)] = schema
	}
	for ref, t := range s.refs {
		ref.Ref = refPrefix + nameOf(t)
	}
	return schemas, s.err
}

func (s *Set) describe(t reflect.Type) *Schema {
	if p := reflect.PointerTo(t); p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		s.err = fmt.Errorf("%s encodes itself, so its schema must be defined", t)
	}
	switch zero := reflect.Zero(t); {
	case zero.CanInt(), zero.CanUint():
		return &Schema{Type: "integer"}
	case zero.CanFloat():
		return &Schema{Type: "number"}
	}
	switch t.Kind() {
	case reflect.Bool:
		return &Schema{Type: "boolean"}
	case reflect.String:
		return &Schema{Type: "string"}
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return &Schema{Type: "string", ContentEncoding: "base64"}
		}
		return &Schema{Type: "array", Items: s.element(t.Elem())}
	case reflect.Map:
		return &Schema{Type: "object", AdditionalProperties: s.element(t.Elem())}
	case reflect.Struct:
		return s.object(t)
	case reflect.Interface:
	default:
		s.err = fmt.Errorf("%s has no schema", t)
	}
	return &Schema{}
}

// element describes a value that is written as null if it is nil.
func (s *Set) element(t reflect.Type) *Schema {
	schema := s.Of(t)
	switch kind := t.Kind(); {
	case kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map:
	case schema.Type != nil:
		schema.Type = []any{schema.Type, "null"}
	case s.refs[schema] != nil:
		return &Schema{AnyOf: []*Schema{schema, {Type: "null"}}}
	}
	return schema
}

func (s *Set) object(t reflect.Type) *Schema {
	schema := &Schema{Type: "object", Properties: map[string]*Schema{}}
	fields := jsonFields(t)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if f := fields[name]; f.optional {
			schema.Properties[name] = s.Of(f.of)
		} else {
			schema.Properties[name] = s.element(f.of)
			schema.Required = append(schema.Required, name)
		}
	}
	return schema
}

type field struct {
	of       reflect.Type
	optional bool
}

// jsonFields lists the fields that encoding/json writes. An embedded struct's are its holder's, unless that hides them.
func jsonFields(t reflect.Type) map[string]field {
	own, promoted := map[string]field{}, map[string]field{}
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		has := func(option string) bool { return slices.Contains(strings.Split(options, ","), option) }
		switch isStruct := f.Type.Kind() == reflect.Struct; {
		case f.Anonymous && isStruct && name == "":
			maps.Copy(promoted, jsonFields(f.Type))
		case f.IsExported() && name != "-":
			own[cmp.Or(name, f.Name)] = field{f.Type, has("omitzero") || has("omitempty") && !isStruct}
		}
	}
	maps.Copy(promoted, own)
	return promoted
}
