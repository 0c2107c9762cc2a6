package template

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"serviced/domain"
)

// decode fills in what target points to. A value of the wrong type draws a fault and is left unset, and the rest is still read.
func decode(r *report, at *place, from *node, target any) {
	decoder{r}.value(at, from, reflect.ValueOf(target).Elem())
}

type decoder struct{ *report }

func (d decoder) value(at *place, from *node, to reflect.Value) {
	if from.kind == nullNode || d.special(at, from, to.Addr().Interface()) {
		return
	}
	switch kind := to.Kind(); {
	case kind == reflect.Struct:
		d.fields(at, from, to)
		d.deprecated(at, from, to.Addr().Interface())
	case kind == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		d.value(at, from, to.Elem())
	case kind == reflect.Slice:
		d.list(at, from, to)
	case kind == reflect.Map:
		d.entries(at, from, to)
	case kind == reflect.String:
		to.SetString(d.text(at, from))
	case kind == reflect.Bool:
		to.SetBool(d.truth(at, from))
	case to.CanFloat():
		to.SetFloat(d.number(at, from))
	case to.CanUint():
		to.SetUint(uint64(d.whole(at, from, 0, min(math.MaxInt32, math.Exp2(float64(to.Type().Bits()))-1))))
	default:
		to.SetInt(int64(d.whole(at, from, math.MinInt32, math.MaxInt32)))
	}
}

// special reads the types that have a spelling of their own.
func (d decoder) special(at *place, from *node, target any) bool {
	switch to := target.(type) {
	case *domain.Size:
		*to = d.size(at, from)
	case *domain.Bytes:
		if n, err := strconv.ParseInt(from.text, 10, 64); err == nil {
			*to = domain.Bytes(n)
		} else {
			*to = d.size(at, from).Bytes()
		}
	case *domain.InstanceLimits:
		if !from.scalar() {
			return false
		}
		to.Default = int(d.whole(at, from, 0, domain.MaxInstances))
	case *domain.SecretUse:
		if !from.scalar() {
			return false
		}
		to.Name = from.text
	case *time.Time:
		if to.UnmarshalText([]byte(from.text)) != nil {
			d.fault(at, "must be a time such as 2006-01-02T15:04:05Z, not %s", from)
		}
	case *json.RawMessage:
		if d.is(at, from, mapNode) && len(from.members) > 0 {
			var err error
			if *to, err = json.Marshal(d.free(at, from)); err != nil {
				d.fault(at, "%v", err)
			}
		}
	case *seconds:
		*to = seconds(d.seconds(at, from))
	case *wholeSeconds:
		*to = d.wholeSeconds(at, from)
	case *params:
		*to = d.params(at, from)
	case *headerLines:
		*to = d.headers(at, from)
	case *any:
		*to = d.free(at, from)
	default:
		return false
	}
	return true
}

func (d decoder) is(at *place, from *node, kind nodeKind) bool {
	if from.kind != kind {
		d.fault(at, "must be %s, not %s", &node{kind: kind}, from)
	}
	return from.kind == kind
}

func (d decoder) fields(at *place, from *node, to reflect.Value) {
	if !d.is(at, from, mapNode) {
		return
	}
	shape := shapes()[to.Type()]
	winners := make([]*member, len(shape.fields))
	for i := range from.members {
		m := &from.members[i]
		index, known := shape.byLower[strings.ToLower(m.key)]
		if !known {
			if d.read.unknownKeys++; d.read.unknownKeys > maxEntries {
				continue // guessing is slow
			}
			if likely := shape.likelyKey(m.key); likely != "" {
				d.warn(at.field(m.key), nearMiss+" %s?", likely)
			}
			continue
		}
		if earlier := winners[index]; earlier != nil && !earlier.merged {
			d.warn(at.field(shape.fields[index].Name), "repeats the key on line %d, which is ignored", earlier.line)
		}
		winners[index] = m
	}
	for index, m := range winners {
		if m != nil {
			field := &shape.fields[index]
			d.value(at.field(field.Name), m.value, to.FieldByIndex(field.Index))
		}
	}
}

// deprecated reads the older spellings of Commands and VHostList.
func (d decoder) deprecated(at *place, from *node, target any) {
	switch to := target.(type) {
	case *domain.Definition:
		d.runs(at, from, &to.Settings)
	case *domain.Service:
		d.runs(at, from, &to.Settings)
	case *jobFile:
		d.runs(at, from, &to.Settings)
	case *domain.Endpoint:
		if m := from.member("VHosts", true); m != nil && len(to.VHostList) == 0 {
			var names []string
			decode(d.report, at.field("VHosts"), m.value, &names)
			for _, name := range names {
				to.VHostList = append(to.VHostList, domain.VHost{Name: name, Enabled: true})
			}
		}
	}
}

func (d decoder) runs(at *place, from *node, to *domain.Settings) {
	m := from.member("Runs", true)
	if m == nil || len(to.Commands) > 0 {
		return
	}
	var runs map[string]string
	if decode(d.report, at.field("Runs"), m.value, &runs); len(runs) > 0 {
		to.Commands = map[string]domain.Command{}
	}
	for name, command := range runs {
		to.Commands[name] = domain.Command{Command: command, CommitOnSuccess: true}
	}
}

// loneItemKeys hold lists, for which one value may stand.
var loneItemKeys = []string{"DependsOn", "Secrets", "Constraints", "Models", "Tolerations", "Aliases", "Thresholds"}

func (d decoder) list(at *place, from *node, to reflect.Value) {
	if from.scalar() && slices.Contains(loneItemKeys, at.name) {
		from = &node{kind: listNode, items: []*node{from}}
	}
	if from.scalar() && slices.Contains([]string{"Entrypoint", "Args", "Exec"}, at.name) {
		d.fault(at, `must be a list of words, such as ["sleep", "60"], since no shell splits it`)
	}
	if !d.is(at, from, listNode) || len(from.items) == 0 {
		return
	}
	if to.Type().Elem() == reflect.TypeFor[domain.Definition]() && !d.admitServices(at, len(from.items)) {
		return
	}
	if !d.admitEntries(at, len(from.items)) {
		return
	}
	to.Set(reflect.MakeSlice(to.Type(), len(from.items), len(from.items)))
	for i, item := range from.items {
		d.value(at.item(i), item, to.Index(i))
	}
}

func (d decoder) entries(at *place, from *node, to reflect.Value) {
	if !d.is(at, from, mapNode) || len(from.members) == 0 || !d.admitEntries(at, len(from.members)) {
		return
	}
	to.Set(reflect.MakeMapWithSize(to.Type(), len(from.members)))
	for _, m := range slices.Backward(from.members) {
		if key := reflect.ValueOf(m.key); !to.MapIndex(key).IsValid() {
			entry := reflect.New(to.Type().Elem()).Elem()
			d.value(at.entry(m.key), m.value, entry)
			to.SetMapIndex(key, entry)
		}
	}
}

func (d decoder) text(at *place, from *node) string {
	oftenDigits := []string{"Version", "Permission", "Permissions", "PortAddr", "PortTemplate", "Owner", "RunAs", "HTTP", "TCP"}
	switch {
	case from.kind == textNode || from.loose || from.kind == numberNode && slices.Contains(oftenDigits, at.name):
		return from.text
	case from.kind == mapNode:
		d.fault(at, `must be text, not a map (in YAML, put text that holds ": " or starts with { in quotes)`)
	default:
		d.fault(at, "must be text, not %s", from)
	}
	return ""
}

func (d decoder) truth(at *place, from *node) bool {
	switch strings.ToLower(from.text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		d.fault(at, "must be true or false, not %s", from)
	}
	return false
}

// decimal reads a finite number. A leading zero does not make it octal.
func decimal(text string) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

func (d decoder) number(at *place, from *node) float64 {
	n, ok := decimal(from.text)
	if !ok {
		d.fault(at, "must be a number such as 2 or 0.5, not %s", from)
		return 0
	}
	return n
}

func (d decoder) whole(at *place, from *node, least, most float64) float64 {
	switch n, ok := decimal(from.text); {
	case !ok || n != math.Trunc(n):
		d.fault(at, "must be a whole number, not %s", from)
	case n < least || n > most:
		d.fault(at, "must be from %.0f to %.0f, not %s", least, most, from)
	default:
		return n
	}
	return 0
}

func (d decoder) size(at *place, from *node) domain.Size {
	if from.kind != textNode && from.kind != numberNode {
		d.fault(at, "must be a size such as 256M or 1.5G, not %s", from)
		return ""
	}
	text := strings.TrimSpace(from.text)
	if n, ok := decimal(text); ok && strings.ContainsAny(text, "eE") {
		text = strconv.FormatFloat(n, 'f', -1, 64)
	}
	if _, err := domain.ParseSize(text); err != nil {
		d.fault(at, "%v", err)
		return ""
	}
	return domain.Size(text)
}

// free reads a value of any type as encoding/json would. YAML's 1.10 and 0644 stay text, as a number would lose their spelling.
func (d decoder) free(at *place, from *node) any {
	switch from.kind {
	case nullNode:
		return nil
	case boolNode:
		return strings.EqualFold(from.text, "true")
	case numberNode:
		if !from.loose {
			return d.number(at, from)
		}
		if n, ok := decimal(from.text); ok && strconv.FormatFloat(n, 'f', -1, 64) == from.text {
			return n
		}
		return from.text
	case listNode:
		items := make([]any, len(from.items))
		for i, item := range from.items {
			items[i] = d.free(at.item(i), item)
		}
		return items
	case mapNode:
		entries := make(map[string]any, len(from.members))
		for _, m := range from.members {
			entries[m.key] = d.free(at.entry(m.key), m.value)
		}
		return entries
	default:
		return from.text
	}
}
