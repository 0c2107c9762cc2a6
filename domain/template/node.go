package template

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"serviced/domain"
)

// node is a value of JSON or YAML, with its line and its spelling.
type node struct {
	kind nodeKind
	// loose marks a scalar of YAML, which serves as text whatever it looks like.
	loose   bool
	line    int
	text    string
	items   []*node
	members []member // in the order written, repeats included
}

type nodeKind uint8

const (
	nullNode nodeKind = iota
	textNode
	numberNode
	boolNode
	listNode
	mapNode
)

type member struct {
	key   string
	line  int
	value *node
	// merged marks one that a YAML merge key brought in, and that is there to be overridden.
	merged bool
}

// member is the last one with that key.
func (n *node) member(key string, anyCase bool) *member {
	for i := range slices.Backward(n.members) {
		if m := &n.members[i]; m.key == key || anyCase && strings.EqualFold(m.key, key) {
			return m
		}
	}
	return nil
}

func (n *node) scalar() bool { return n.kind == textNode || n.kind == numberNode || n.kind == boolNode }

// String describes the value in a message.
func (n *node) String() string {
	switch n.kind {
	case nullNode:
		return "nothing"
	case listNode:
		return "a list"
	case mapNode:
		return "a map"
	case textNode:
		return quote(n.text)
	default:
		return strings.ReplaceAll(quote(n.text), `"`, "")
	}
}

const (
	maxDocumentBytes = 32 << 20
	maxDepth         = 100
	// maxValues bounds the memory that a template takes, which its size alone does not.
	maxValues = 500_000
)

// tally is what the files of one template hold, with their aliases written out.
type tally struct{ values, bytes, services, unknownKeys int }

// addText counts a text as it will be stored, in JSON, which takes six bytes for some characters.
func (t *tally) addText(text string) {
	t.bytes += len(text)
	for i := range len(text) {
		if c := text[i]; c == '<' || c == '>' || c == '&' || c < ' ' && c != '\n' && c != '\t' {
			t.bytes += len(`\u003c`) - 1
		}
	}
}

func (t *tally) overflows() bool {
	return t.values > maxValues || t.bytes > maxDocumentBytes || t.services > domain.MaxServices
}

// syntaxError is a fault that stops the reading of a file.
type syntaxError struct {
	line    int
	message string
}

func syntaxErrorf(line int, format string, args ...any) *syntaxError {
	return &syntaxError{line: line, message: fmt.Sprintf(format, args...)}
}

func tooDeep(line int) *syntaxError {
	return syntaxErrorf(line, "values are nested more than %d deep", maxDepth)
}

func tooMuchText(line int) *syntaxError {
	return syntaxErrorf(line, "the template holds more than %d MiB of text, where <, > and & count as six bytes", maxDocumentBytes>>20)
}

// readDocument reads a file of JSON or YAML. It is nil after a fault.
func readDocument(r *report, name string, content []byte) *document {
	if r.read.overflows() {
		return nil // an earlier file has the fault
	}
	if len(content) > maxDocumentBytes {
		r.faultIn(name, 0, "the file is larger than %d MiB", maxDocumentBytes>>20)
		return nil
	}
	content, ok := readText(r, name, content)
	if !ok {
		return nil
	}
	root, err := readValues(name, content, &r.read)
	if err != nil {
		r.faultIn(name, err.line, "%s", err.message)
		return nil
	}
	return &document{name: name, root: root}
}

// readValues goes by the content where it can, since standard input has no name.
func readValues(name string, content []byte, read *tally) (*node, *syntaxError) {
	start := bytes.TrimSpace(content)
	if len(start) == 0 {
		return nil, syntaxErrorf(0, "the file is empty")
	}
	if json.Valid(content) {
		return readJSON(content, read)
	}
	extension := strings.ToLower(filepath.Ext(name))
	looksLikeJSON := strings.IndexByte("{[/", start[0]) >= 0
	if extension == ".json" || looksLikeJSON && extension != ".yaml" && extension != ".yml" {
		return nil, explainJSON(content)
	}
	return readYAML(content, read)
}

func lineAt(content []byte, offset int) int { return 1 + bytes.Count(content[:offset], []byte("\n")) }
