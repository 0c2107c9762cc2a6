package template

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"
)

// jsonReader walks JSON that is known to be valid. It exists because encoding/json tells no lines and hides repeated keys.
type jsonReader struct {
	data   []byte
	offset int
	line   int
	read   *tally
}

func readJSON(valid []byte, read *tally) (*node, *syntaxError) {
	return (&jsonReader{data: valid, line: 1, read: read}).value(0)
}

// peek moves past spaces and separators, to the first byte of a value or a closing bracket.
func (j *jsonReader) peek() byte {
	for ; ; j.offset++ {
		switch c := j.data[j.offset]; c {
		case '\n':
			j.line++
		case ' ', '\t', '\r', ',', ':':
		default:
			return c
		}
	}
}

func (j *jsonReader) value(depth int) (*node, *syntaxError) {
	first := j.peek()
	if depth > maxDepth {
		return nil, tooDeep(j.line)
	}
	if j.read.values++; j.read.values > maxValues {
		return nil, syntaxErrorf(j.line, "the template holds more than %d values", maxValues)
	}
	n := &node{line: j.line}
	var err *syntaxError
	switch first {
	case '{':
		n.kind = mapNode
		n.members, err = j.members(depth)
	case '[':
		n.kind = listNode
		n.items, err = j.items(depth)
	case '"':
		n.kind = textNode
		n.text, err = j.text()
	case 'n':
		j.word()
	case 't', 'f':
		n.kind, n.text = boolNode, j.word()
	default:
		n.kind, n.text = numberNode, j.word()
	}
	return n, err
}

func (j *jsonReader) members(depth int) (members []member, err *syntaxError) {
	for j.offset++; j.peek() != '}'; {
		m := member{line: j.line}
		if m.key, err = j.text(); err != nil {
			return nil, err
		}
		if m.value, err = j.value(depth + 1); err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	j.offset++
	return members, nil
}

func (j *jsonReader) items(depth int) ([]*node, *syntaxError) {
	var items []*node
	for j.offset++; j.peek() != ']'; {
		item, err := j.value(depth + 1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	j.offset++
	return items, nil
}

func (j *jsonReader) text() (string, *syntaxError) {
	text, err := j.unquote()
	if j.read.addText(text); j.read.bytes > maxDocumentBytes {
		return "", tooMuchText(j.line)
	}
	return text, err
}

func (j *jsonReader) unquote() (string, *syntaxError) {
	start, escaped := j.offset, false
	for j.offset++; j.data[j.offset] != '"'; j.offset++ {
		if j.data[j.offset] == '\\' {
			escaped = true
			j.offset++
		}
	}
	j.offset++
	if !escaped {
		return string(j.data[start+1 : j.offset-1]), nil
	}
	var text string
	if err := json.Unmarshal(j.data[start:j.offset], &text); err != nil {
		return "", syntaxErrorf(j.line, "%v", err)
	}
	return text, nil
}

func (j *jsonReader) word() string {
	start := j.offset
	for j.offset < len(j.data) && strings.IndexByte(",]} \t\r\n", j.data[j.offset]) < 0 {
		j.offset++
	}
	return string(j.data[start:j.offset])
}

// explainJSON says where invalid JSON goes wrong, and names the slips that people often make.
func explainJSON(invalid []byte) *syntaxError {
	err := json.Unmarshal(invalid, new(json.RawMessage))
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok || syntax.Offset < 1 {
		return syntaxErrorf(0, "not valid JSON: %v", err)
	}
	offset, cause := int(syntax.Offset)-1, syntax.Error()
	if !strings.HasPrefix(cause, "invalid character") {
		return syntaxErrorf(lineAt(invalid, offset), "not valid JSON: %s", cause)
	}
	before := bytes.TrimRight(invalid[:offset], " \t\n")
	switch found, _ := utf8.DecodeRune(invalid[offset:]); {
	case strings.Contains(cause, "in string escape"):
		cause += `: write a backslash as \\`
	case strings.Contains(cause, "in string literal"):
		cause += `: close the quotes, or write a line break as \n and a tab as \t`
	case (found == '}' || found == ']') && bytes.HasSuffix(before, []byte(",")):
		offset, cause = len(before)-1, "remove the comma before "+string(found)
	case found == '`':
		cause = "remove the Markdown fence"
	case bytes.HasPrefix(invalid[offset:], []byte("NaN")) || bytes.HasPrefix(invalid[offset:], []byte("Inf")):
		cause = "a number must be finite"
	case found == '/' || found == '#':
		cause = `JSON has no comments: use a key such as "Comment", or write the template in YAML`
	case strings.ContainsRune("'‘’“”", found):
		cause = "text goes in straight double quotes, not " + string(found)
	case string(found) == noBreakSpace:
		cause = noBreakHint
	case found >= utf8.RuneSelf:
		cause = "unexpected character " + quote(string(found))
	case strings.ContainsRune(`"{[`, found) && (strings.HasSuffix(cause, "pair") || strings.HasSuffix(cause, "element")):
		cause += ": is a comma missing before it?"
	}
	return syntaxErrorf(lineAt(invalid, offset), "not valid JSON: %s", cause)
}
