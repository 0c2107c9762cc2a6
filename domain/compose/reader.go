package compose

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"serviced/domain/internal/yamldoc"
	"serviced/domain/template"
)

const maxFileBytes = 2 << 20

// reader reads one project, and gathers all that is wrong with it. A key is a path joined by dots, such as services.web.image.
type reader struct {
	sources          []source
	faults, warnings template.Faults
	notes            []string // warnings that are already worded
	// upload is set if it is all there is to read: nothing may then be taken from this machine.
	upload *Upload
	// expanded is what the files come to, so far as they have been measured.
	expanded bulk
}

// source is a Compose file. Its content is what the library is given, and its documents keep the author's lines.
type source struct {
	name      string
	content   []byte
	documents []*yaml.Node
}

func (r *reader) fault(key, format string, args ...any) {
	r.faults = append(r.faults, r.at(key, fmt.Sprintf(format, args...)))
}

func (r *reader) warn(key, format string, args ...any) {
	r.warnings = append(r.warnings, r.at(key, fmt.Sprintf(format, args...)))
}

func (r *reader) faultIn(file string, line int, format string, args ...any) {
	r.faults = append(r.faults, template.Fault{File: file, Line: line, Message: fmt.Sprintf(format, args...)})
}

// at finds the file and the line that come nearest to a key. For a service that is in none of them, it is the line of include.
func (r *reader) at(key, message string) template.Fault {
	found, shortest := template.Fault{File: r.sources[0].name, Key: key, Message: message}, len(key)
	_, belowTop, _ := strings.Cut(key, ".")
	for _, s := range r.sources {
		for _, document := range s.documents {
			rest, line := descend(document, key)
			if belowTop != "" && len(rest) >= len(belowTop) {
				rest = key
				_, line = descend(document, "include")
			}
			if line > 0 && len(rest) <= shortest {
				found.File, found.Line, shortest = s.name, line, len(rest)
			}
		}
	}
	return found
}

// descend follows a key as far as it leads, and gives what is left of it and the line reached.
func descend(n *yaml.Node, key string) (rest string, line int) {
	for name, value := range members(n) {
		spellings := []string{name.Value}
		if strings.HasPrefix(key, "[") {
			spellings = append(spellings, "["+name.Value+"]", "["+strconv.Quote(name.Value)+"]")
		}
		for _, spelling := range spellings {
			spelling = strings.TrimPrefix(spelling, unknownPrefix)
			if spelling == "" || len(key) < len(spelling) || !strings.EqualFold(key[:len(spelling)], spelling) {
				continue
			}
			if after := key[len(spelling):]; after == "" || after[0] == '.' || after[0] == '[' {
				rest, line = descend(value, strings.TrimPrefix(after, "."))
				if line == 0 {
					line = name.Line
				}
				return rest, line
			}
		}
	}
	return key, 0
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// members gives the keys and values of a map, and then those merged into it. The keys of a list are its indexes.
func members(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if n.Kind == yaml.SequenceNode {
			for i, item := range n.Content {
				if !yield(&yaml.Node{Value: strconv.Itoa(i), Line: item.Line}, resolved(item)) {
					return
				}
			}
			return
		}
		seen := map[*yaml.Node]bool{}
		for queue := []*yaml.Node{n}; len(queue) > 0; queue = queue[1:] {
			next := resolved(queue[0])
			if seen[next] {
				continue
			}
			if seen[next] = true; next.Kind == yaml.SequenceNode {
				queue = append(queue, next.Content...)
				continue
			}
			for pair := range slices.Chunk(next.Content, 2) {
				if pair[0].ShortTag() == "!!merge" {
					queue = append(queue, pair[1])
				} else if !yield(pair[0], resolved(pair[1])) {
					return
				}
			}
		}
	}
}

func (r *reader) addSource(name string) {
	if content, ok := r.text(name); ok {
		r.addText(name, content)
	}
}

func (r *reader) addText(name string, content []byte) {
	documents, err := yamldoc.Bodies(content)
	if err != nil {
		// The reader of templates finds the line, and knows the usual slips.
		_, _, explained := template.Parse("compose.yaml", content)
		if faults, ok := errors.AsType[template.Faults](explained); ok {
			r.faultIn(name, faults[0].Line, "%s", faults[0].Message)
		} else {
			r.faultIn(name, 0, "%v", err)
		}
		return
	}
	s := source{name: name, content: content, documents: documents}
	if len(documents) == 0 {
		r.faultIn(name, 0, "the file is empty")
	} else if !r.checkShape(&s) {
		return
	} else if err := r.review(&s); err != nil {
		r.faultIn(name, 0, "%v", err)
	}
	r.sources = append(r.sources, s)
}

// text reads a file in whatever encoding an editor saved it.
func (r *reader) text(name string) ([]byte, bool) {
	content, err := r.readFile(name)
	if err != nil {
		r.faultIn(name, 0, "cannot be read: %v", err)
		return nil, false
	}
	return r.decode(name, content)
}

func (r *reader) decode(name string, content []byte) ([]byte, bool) {
	content, warnings, err := template.ReadText(name, content)
	r.notes = append(r.notes, warnings...)
	if faults, ok := errors.AsType[template.Faults](err); ok {
		r.faults = append(r.faults, faults...)
	}
	return content, err == nil
}

// readFile refuses a pipe or a device, which might never end. Its error does not name the file.
func (r *reader) readFile(name string) (content []byte, err error) {
	if r.upload != nil {
		return nil, notUploaded("it")
	}
	switch info, err := os.Stat(name); {
	case err != nil:
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	}
	content, err = os.ReadFile(name)
	if known, ok := errors.AsType[*fs.PathError](err); ok {
		err = known.Err
	}
	return content, err
}

func keysOf[M ~map[string]V, V any](m M) []string { return slices.Sorted(maps.Keys(m)) }
