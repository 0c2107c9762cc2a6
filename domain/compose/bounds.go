package compose

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	interpolation "github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v3"

	"serviced/domain/internal/yamldoc"
)

// The library writes out aliases, extends, includes, variables and ranges of ports with no bound, and cannot be
// interrupted. So a project is measured before it is given to the library. docs/limits.md states these.
const (
	maxValues    = 100_000
	maxBytes     = 16 << 20
	maxDepth     = 100
	maxKeys      = 2000 // of one map, each of which the library compares with every other
	maxDocuments = 10   // after each of which it checks the whole project again
	maxFiles     = 200
)

// bulk is how much a value comes to.
type bulk struct{ values, bytes int }

func (s *bulk) add(more bulk) { s.values, s.bytes = s.values+more.values, s.bytes+more.bytes }

func (s *bulk) fits() bool { return s.values <= maxValues && s.bytes <= maxBytes }

// admit counts part of the project. Only what first goes past the limit draws a fault.
func (r *reader) admit(file string, line int, more bulk) bool {
	if !r.expanded.fits() {
		return false
	}
	if r.expanded.add(more); !r.expanded.fits() {
		r.faultIn(file, line, "with its aliases, extends, includes, variables and ranges of ports written out, the project holds more than %d values or %d MiB",
			maxValues, maxBytes>>20)
	}
	return r.expanded.fits()
}

// refuse is for a limit other than that on size. It ends the measuring too.
func (r *reader) refuse(file string, line int, format string, limit int) {
	if r.expanded.fits() {
		r.faultIn(file, line, format, limit)
		r.expanded.values = maxValues + 1
	}
}

// checkShape bounds a file with only its aliases written out, after which it is safe to walk.
func (r *reader) checkShape(s *source) bool {
	if len(s.documents) > maxDocuments {
		r.refuse(s.name, s.documents[maxDocuments].Line, "a file may hold %d YAML documents at most", maxDocuments)
	}
	values := 0
	var walk func(n *yaml.Node, depth int)
	walk = func(n *yaml.Node, depth int) {
		switch values++; {
		case !r.expanded.fits():
		case values > maxValues:
			r.admit(s.name, n.Line, bulk{values: values})
		case depth > maxDepth:
			r.refuse(s.name, n.Line, "values are nested more than %d deep, or an alias holds itself", maxDepth)
		case n.Kind == yaml.MappingNode && len(n.Content) > 2*maxKeys:
			r.refuse(s.name, n.Line, "a map may have %d keys at most", maxKeys)
		default:
			for _, inner := range n.Content {
				walk(resolved(inner), depth+1)
			}
		}
	}
	for _, document := range s.documents {
		walk(document, 0)
	}
	return r.expanded.fits()
}

// measurer follows a project's files as the library will. What it cannot find or parse it leaves for the library to report.
type measurer struct {
	*reader
	files int
	// loaded has the files whose services any other can extend by name alone.
	loaded []scope
	// open has the files and services that are being measured. The library refuses a cycle.
	open map[string]bool
}

// scope is a file, with the variables and the directory by which it is read.
type scope struct {
	*source
	dir string
	env types.Mapping
}

func (r *reader) checkExpansion(env types.Mapping) bool {
	m := &measurer{reader: r, open: map[string]bool{}}
	for i := range r.sources {
		m.file(scope{&r.sources[i], filepath.Dir(r.sources[0].name), env})
	}
	return r.expanded.fits()
}

func (m *measurer) file(in scope) {
	if m.open[in.name] {
		return
	}
	m.open[in.name] = true
	defer delete(m.open, in.name)
	m.loaded = append(m.loaded, in)
	for _, document := range in.documents {
		m.value(in, document, false)
		for _, entry := range itemsOf(valueOf(document, "include")) {
			m.include(in, entry)
		}
		for _, section := range []string{"services", "jobs"} {
			if services := valueOf(document, section); services != nil {
				for _, service := range members(services) {
					m.extends(in, service, 0)
				}
			}
		}
	}
}

func (m *measurer) value(in scope, n *yaml.Node, ports bool) {
	if n = resolved(n); !m.admit(in.name, n.Line, bulk{1, expandedBytes(n.Value, func(name string) int { return len(in.env[name]) })}) {
		return
	}
	if ports && n.Kind == yaml.ScalarNode {
		m.admit(in.name, n.Line, bulk{values: portValues(m.text(in, n))})
	}
	for i, inner := range n.Content {
		isPorts := n.Kind == yaml.MappingNode && i%2 == 1 && resolved(n.Content[i-1]).Value == "ports"
		m.value(in, inner, isPorts || ports && n.Kind == yaml.SequenceNode)
	}
}

// extends counts what a service inherits.
func (m *measurer) extends(in scope, service *yaml.Node, depth int) {
	extends := valueOf(service, "extends")
	if extends == nil || !m.expanded.fits() {
		return
	}
	if depth >= maxDepth {
		m.refuse(in.name, extends.Line, "services extend one another more than %d deep", maxDepth)
		return
	}
	name := m.text(in, cmp.Or(valueOf(extends, "service"), extends))
	scopes := append([]scope{in}, m.loaded...)
	if file := m.text(in, valueOf(extends, "file")); file != "" {
		in.source = m.other(in, extends.Line, relativeTo(in.dir, file))
		in.dir = filepath.Dir(in.name)
		for _, document := range in.documents {
			m.value(in, document, false) // the library copies all of it each time
		}
		scopes = []scope{in}
	}
	key := in.name + "\x00" + name
	if m.open[key] {
		return
	}
	m.open[key] = true
	defer delete(m.open, key)
	for _, from := range scopes {
		bases := named(from.source, name)
		for _, base := range bases {
			m.value(from, base, false)
			m.extends(from, base, depth+1)
		}
		if len(bases) > 0 {
			return
		}
	}
}

func named(s *source, name string) (found []*yaml.Node) {
	for _, document := range s.documents {
		for _, section := range []string{"services", "jobs"} {
			if service := valueOf(valueOf(document, section), name); service != nil {
				found = append(found, service)
			}
		}
	}
	return found
}

func (m *measurer) include(in scope, entry *yaml.Node) {
	paths := itemsOf(cmp.Or(valueOf(entry, "path"), entry))
	if len(paths) == 0 || !m.expanded.fits() {
		return
	}
	inner := scope{dir: relativeTo(in.dir, cmp.Or(m.text(in, valueOf(entry, "project_directory")), filepath.Dir(m.text(in, paths[0])))), env: in.env.Clone()}
	envFiles := []string{filepath.Join(inner.dir, ".env")}
	if given := itemsOf(valueOf(entry, "env_file")); len(given) > 0 {
		envFiles = nil
		for _, file := range given {
			envFiles = append(envFiles, relativeTo(in.dir, m.text(in, file)))
		}
	}
	for _, file := range envFiles {
		if content, ok := m.read(in, entry.Line, file); ok && m.admitVariables(file, content, inner.env.Resolve) {
			variables, _ := dotenv.UnmarshalBytesWithLookup(content, inner.env.Resolve)
			inner.env.Merge(variables)
		}
	}
	for _, path := range paths {
		inner.source = m.other(in, path.Line, relativeTo(in.dir, m.text(in, path)))
		m.file(inner)
	}
}

// other parses a file that a line names. It has no documents if it cannot be measured.
func (m *measurer) other(in scope, line int, name string) *source {
	s := &source{name: name}
	if content, ok := m.read(in, line, name); ok {
		if s.documents, _ = yamldoc.Bodies(content); !m.checkShape(s) {
			s.documents = nil
		}
	}
	return s
}

func (m *measurer) read(in scope, line int, name string) ([]byte, bool) {
	if m.lacks(name) || name == os.DevNull || isDir(name) || !m.expanded.fits() {
		return nil, false
	}
	if m.files++; m.files > maxFiles {
		m.refuse(in.name, line, "include and extends may read files %d times at most", maxFiles)
		return nil, false
	}
	content, err := m.readFile(name)
	if err != nil {
		m.faultIn(name, 0, "cannot be read: %v", err)
		m.expanded.values = maxValues + 1
	}
	return content, err == nil
}

// text is a scalar, which has been counted, with its variables filled in.
func (m *measurer) text(in scope, n *yaml.Node) string {
	if n == nil || !m.expanded.fits() {
		return ""
	}
	text, _ := interpolation.SubstituteWithOptions(n.Value, in.env.Resolve, interpolation.WithoutLogging)
	return text
}

func relativeTo(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func valueOf(n *yaml.Node, key string) *yaml.Node {
	if n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	for name, value := range members(n) {
		if resolved(name).Value == key {
			return value
		}
	}
	return nil
}

// itemsOf takes a lone value for a list of one.
func itemsOf(n *yaml.Node) (items []*yaml.Node) {
	if n == nil {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		return []*yaml.Node{n}
	}
	for _, item := range n.Content {
		items = append(items, resolved(item))
	}
	return items
}

var (
	reference  = regexp.MustCompile(`\$(?:\$|\{?(\w+)(:?[-+?])?)`)
	portRange  = regexp.MustCompile(`(\d{1,5})-(\d{1,5})(?:/\w+)?$`)
	assignment = regexp.MustCompile(`^\s*(?:export\s+)?([\w.-]+)\s*[=:]`)
)

// expandedBytes is no less than the length of a text with its variables filled in. After each
// variable with a default the library goes over the rest of the line again, which counts too.
func expandedBytes(text string, lengthOf func(variable string) int) int {
	total := len(text)
	if !strings.Contains(text, "$") {
		return total
	}
	for line := range strings.Lines(text) {
		for rest := line; total <= maxBytes; {
			at := reference.FindStringSubmatchIndex(rest)
			if at == nil {
				break
			}
			if at[2] >= 0 {
				total += lengthOf(rest[at[2]:at[3]])
			}
			if rest = rest[at[1]:]; at[4] >= 0 {
				total += len(rest)
			}
		}
	}
	return total
}

// portValues is what a range of ports comes to: a map of four keys for each.
func portValues(port string) int {
	match := portRange.FindStringSubmatch(port)
	if match == nil {
		return 0
	}
	first, _ := strconv.Atoi(match[1]) // both are a few digits
	last, _ := strconv.Atoi(match[2])
	return 9 * max(last-first, 0)
}

// admitVariables counts an env file, in which each variable may double the one before. Without lookUp it holds no references.
func (r *reader) admitVariables(file string, content []byte, lookUp dotenv.LookupFn) bool {
	lengths, name := map[string]int{}, ""
	lengthOf := func(variable string) int {
		outer, _ := lookUp(variable)
		return max(len(outer), lengths[variable])
	}
	for i, line := range slices.Collect(strings.Lines(string(content))) {
		more := bulk{bytes: len(line)}
		if match := assignment.FindStringSubmatch(line); match != nil {
			name, more.values = match[1], 1
		}
		if lookUp != nil {
			more.bytes = expandedBytes(line, lengthOf)
		}
		if lengths[name] += more.bytes; !r.admit(file, i+1, more) {
			return false
		}
	}
	return true
}
