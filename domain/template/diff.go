package template

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"serviced/domain"
)

// Diff lists how two states of an application differ, timestamps and states aside. Services are matched by ID
// and come in tree order, with those that were removed last. Either state may be nil.
func Diff(before, after []domain.Service) []domain.Difference {
	var differences []domain.Difference
	was, is := NewTree(before), NewTree(after)
	for _, s := range is.inOrder() {
		if old := was.byID[s.ID]; old != nil {
			differences = append(differences, compare(is.Path(s.ID), old, s)...)
		} else {
			differences = append(differences, domain.Difference{Service: is.Path(s.ID), Change: domain.Added})
		}
	}
	for _, s := range was.inOrder() {
		if is.byID[s.ID] == nil {
			differences = append(differences, domain.Difference{Service: was.Path(s.ID), Change: domain.Removed})
		}
	}
	return differences
}

// differ gathers the differences within one service.
type differ struct {
	path  string
	found []domain.Difference
}

func compare(path string, before, after *domain.Service) []domain.Difference {
	a, b := *before, *after
	a.CreatedAt, a.UpdatedAt, a.DesiredState, a.CurrentState = b.CreatedAt, b.UpdatedAt, b.DesiredState, b.CurrentState
	a.ImagePin = b.ImagePin
	d := differ{path: path}
	d.value(top(nil), reflect.ValueOf(a), reflect.ValueOf(b))
	d.pin(top(nil).field("ImagePin"), before.ImagePin, after.ImagePin)
	return d.found
}

// value compares two values, either of which is invalid if it is absent.
func (d *differ) value(at *place, a, b reflect.Value) {
	switch {
	case !a.IsValid():
		d.add(at, domain.Added, "", show(b))
	case !b.IsValid():
		d.add(at, domain.Removed, show(a), "")
	case reflect.DeepEqual(a.Interface(), b.Interface()):
	case a.Kind() == reflect.Struct:
		for _, field := range shapes()[a.Type()].fields {
			d.value(at.field(field.Name), a.FieldByIndex(field.Index), b.FieldByIndex(field.Index))
		}
	case a.Kind() == reflect.Map:
		d.entries(at, a, b)
	case a.Kind() == reflect.Slice && a.Type().Elem().Kind() == reflect.Struct:
		for i := range max(a.Len(), b.Len()) {
			d.value(at.item(i), itemOf(a, i), itemOf(b, i))
		}
	case at.key() == "Environment":
		d.environment(at, a, b)
	default:
		d.whole(at, a, b)
	}
}

func (d *differ) add(at *place, change domain.Change, before, after string) {
	d.found = append(d.found, domain.Difference{Service: d.path, Change: change, Key: at.key(), Old: before, New: after})
}

// pin shows images' IDs as Docker lists them.
func (d *differ) pin(at *place, before, after domain.ImagePin) {
	switch {
	case before.ID == after.ID:
	case before.ID == "":
		d.add(at, domain.Added, "", after.Short())
	case after.ID == "":
		d.add(at, domain.Removed, before.Short(), "")
	default:
		d.add(at, domain.Changed, before.Short(), after.Short())
	}
}

func (d *differ) whole(at *place, a, b reflect.Value) {
	// An entry that is there but empty, such as the variable A=, is not absent.
	absent := func(v reflect.Value) bool { return at.step == stepField && isEmpty(v) }
	switch {
	case absent(a) && absent(b), asJSON(a) == asJSON(b):
	case absent(a):
		d.add(at, domain.Added, "", show(b))
	case absent(b):
		d.add(at, domain.Removed, show(a), "")
	case show(a) == show(b): // "1" and 1
		d.add(at, domain.Changed, asJSON(a), asJSON(b))
	default:
		d.add(at, domain.Changed, show(a), show(b))
	}
}

func (d *differ) entries(at *place, a, b reflect.Value) {
	keys := map[string]reflect.Value{}
	for _, key := range slices.Concat(a.MapKeys(), b.MapKeys()) {
		keys[key.String()] = key
	}
	for name, key := range sorted(keys) {
		d.value(at.entry(name), a.MapIndex(key), b.MapIndex(key))
	}
}

// environment compares variables by name. An entry whose name is a template could set any, so with one the order counts too.
func (d *differ) environment(at *place, a, b reflect.Value) {
	before, after, found := variablesOf(a), variablesOf(b), len(d.found)
	d.entries(at, reflect.ValueOf(before), reflect.ValueOf(after))
	if len(d.found) == found && slices.ContainsFunc(slices.Collect(maps.Keys(after)), isTemplate) {
		d.whole(at, a, b)
	}
}

// variablesOf gives the values of a name that is repeated one a line.
func variablesOf(list reflect.Value) map[string]string {
	values := make(map[string]string, list.Len())
	for i := range list.Len() {
		name, value, _ := strings.Cut(list.Index(i).String(), "=")
		if earlier, repeated := values[name]; repeated {
			value = earlier + "\n" + value
		}
		values[name] = value
	}
	return values
}

func itemOf(list reflect.Value, i int) reflect.Value {
	if i >= list.Len() {
		return reflect.Value{}
	}
	return list.Index(i)
}

func isEmpty(v reflect.Value) bool {
	kind := v.Kind()
	return (kind == reflect.String || kind == reflect.Slice) && v.Len() == 0 || kind == reflect.Pointer && v.IsNil()
}

// show is text as it is, and anything else as JSON.
func show(v reflect.Value) string {
	if inner := reflect.ValueOf(v.Interface()); inner.Kind() == reflect.String {
		return inner.String()
	}
	return asJSON(v)
}

func asJSON(v reflect.Value) string {
	value := v.Interface()
	// Raw JSON is read first, so that its spacing and the order of its keys do not count.
	if raw, ok := value.(json.RawMessage); ok {
		if value = nil; json.Unmarshal(raw, &value) != nil {
			return string(raw)
		}
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSuffix(text.String(), "\n")
}
