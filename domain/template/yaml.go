package template

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// The parser's time and memory grow faster than its input, so YAML has tighter bounds than JSON.
const (
	maxYAMLBytes  = 4 << 20
	maxYAMLTokens = 200_000
	maxYAMLKeys   = 5000 // in one map
)

func readYAML(content []byte) (root *node, fault *syntaxError) {
	if len(content) > maxYAMLBytes {
		return nil, syntaxErrorf(0, "a YAML file may be %d MiB at most: use a directory or JSON", maxYAMLBytes>>20)
	}
	defer func() {
		if cause := recover(); cause != nil { // the parser indexes past its tokens on some broken input
			root, fault = nil, syntaxErrorf(0, "not valid YAML: %v", cause)
		}
	}()
	tokens := lexer.Tokenize(string(content))
	if err := checkShape(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, explainYAML(content, err)
	}
	body, fault := onlyDocument(file)
	if fault != nil {
		return nil, fault
	}
	reader := yamlReader{anchors: map[string]*node{}, valuesLeft: maxYAMLTokens, bytesLeft: maxDocumentBytes}
	if root, fault = reader.value(body, 0); fault != nil {
		return nil, fault
	}
	return root, reader.measure(root, 0)
}

// checkShape refuses, before they are parsed, tokens that nest too deep or make too wide a map.
func checkShape(tokens token.Tokens) *syntaxError {
	if len(tokens) > maxYAMLTokens {
		return syntaxErrorf(0, "the file holds too many values for YAML: use a directory or JSON")
	}
	type block struct{ column, keys int }
	var open []block
	flow := 0
	for _, t := range tokens {
		column := 0
		switch {
		case t.Type == token.SequenceStartType || t.Type == token.MappingStartType:
			flow++
		case flow > 0 && (t.Type == token.SequenceEndType || t.Type == token.MappingEndType):
			flow--
		case t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType:
			column = t.Position.Column
		case flow == 0 && t.Type == token.MappingValueType && t.Prev != nil:
			column = t.Prev.Position.Column
		}
		if column > 0 {
			open = slices.DeleteFunc(open, func(b block) bool { return b.column > column })
			if len(open) == 0 || open[len(open)-1].column < column {
				open = append(open, block{column: column})
			}
			if last := &open[len(open)-1]; t.Type != token.SequenceEntryType {
				if last.keys++; last.keys > maxYAMLKeys {
					return syntaxErrorf(t.Position.Line, "a map has more than %d keys", maxYAMLKeys)
				}
			}
		}
		if flow+len(open) > maxDepth {
			return tooDeep(t.Position.Line)
		}
	}
	return nil
}

const quoteHint = "put text that starts with {{ in quotes"

func explainYAML(content []byte, err error) *syntaxError {
	known, ok := errors.AsType[yaml.Error](err)
	if !ok || known.GetToken() == nil {
		return syntaxErrorf(0, "not valid YAML: %v", err)
	}
	line, cause := known.GetToken().Position.Line, known.GetMessage()
	if lines := bytes.Split(content, []byte("\n")); line >= 1 && line <= len(lines) {
		switch text := strings.TrimLeft(string(lines[line-1]), " "); {
		case strings.HasPrefix(text, "\t"):
			cause = "indent with spaces, not tabs"
		case strings.Contains(text, ": {{") || strings.HasPrefix(text, "- {{"):
			cause = quoteHint
		case strings.Count(text, ": ") > 1:
			cause += `: put text that holds ": " in quotes`
		}
	}
	return syntaxErrorf(line, "not valid YAML: %s", cause)
}

func onlyDocument(file *ast.File) (ast.Node, *syntaxError) {
	var body ast.Node
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			return nil, syntaxErrorf(lineOf(doc.Body), "a second YAML document starts here, but a file holds only one")
		}
		body = doc.Body
	}
	if body == nil {
		return nil, syntaxErrorf(0, "the file is empty")
	}
	return body, nil
}

// yamlReader turns a syntax tree into nodes. An alias shares its anchor's node.
type yamlReader struct {
	anchors               map[string]*node
	valuesLeft, bytesLeft int
}

func lineOf(n ast.Node) int { return n.GetToken().Position.Line }

func (y *yamlReader) value(from ast.Node, depth int) (*node, *syntaxError) {
	line := lineOf(from)
	if depth > maxDepth {
		return nil, tooDeep(line)
	}
	switch from := from.(type) {
	case *ast.NullNode:
		return &node{line: line}, nil
	case *ast.StringNode:
		return &node{kind: textNode, line: line, text: from.Value}, nil
	case *ast.LiteralNode:
		return &node{kind: textNode, line: line, text: from.Value.Value}, nil
	case *ast.BoolNode:
		return &node{kind: boolNode, bare: true, line: line, text: from.Token.Value}, nil
	case *ast.IntegerNode, *ast.FloatNode, *ast.InfinityNode, *ast.NanNode:
		return &node{kind: numberNode, bare: true, line: line, text: from.GetToken().Value}, nil
	case *ast.SequenceNode:
		return y.list(from, depth)
	case *ast.MappingNode:
		return y.mapping(line, from.Values, depth)
	case *ast.MappingValueNode:
		return y.mapping(line, []*ast.MappingValueNode{from}, depth)
	case *ast.MappingKeyNode:
		return y.value(from.Value, depth+1)
	case *ast.TagNode:
		return y.tagged(from, depth)
	case *ast.AnchorNode:
		value, err := y.value(from.Value, depth+1)
		y.anchors[from.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		if value := y.anchors[name]; value != nil {
			return value, nil
		}
		return nil, syntaxErrorf(line, "the alias %s names no anchor above it: put text that starts with * in quotes", quote("*"+name))
	default:
		return nil, syntaxErrorf(line, "not valid YAML: unexpected %s", quote(from.GetToken().Value))
	}
}

func (y *yamlReader) list(from *ast.SequenceNode, depth int) (*node, *syntaxError) {
	list := &node{kind: listNode, line: lineOf(from)}
	for _, value := range from.Values {
		item, err := y.value(value, depth+1)
		if err != nil {
			return nil, err
		}
		list.items = append(list.items, item)
	}
	return list, nil
}

func (y *yamlReader) tagged(from *ast.TagNode, depth int) (*node, *syntaxError) {
	tag := from.Start.Value
	if !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}, tag) {
		return nil, syntaxErrorf(lineOf(from), "the YAML tag %s is not supported: put text that starts with ! in quotes", quote(tag))
	}
	value, err := y.value(from.Value, depth+1)
	if err == nil && tag == "!!str" && value.scalar() {
		value = &node{kind: textNode, line: value.line, text: value.text}
	}
	return value, err
}

// mapping puts merged members before the map's own, and earlier sources after later ones, since the last of a key wins.
func (y *yamlReader) mapping(line int, pairs []*ast.MappingValueNode, depth int) (*node, *syntaxError) {
	var own []member
	var sources []*node
	for _, pair := range pairs {
		value, err := y.value(pair.Value, depth+1)
		switch {
		case err != nil:
			return nil, err
		case pair.Key.IsMergeKey() && value.kind == listNode:
			sources = append(sources, value.items...)
		case pair.Key.IsMergeKey():
			sources = append(sources, value)
		default:
			key, err := y.key(pair.Key, depth)
			if err != nil {
				return nil, err
			}
			own = append(own, member{key: key, line: lineOf(pair.Key), value: value})
		}
	}
	result := &node{kind: mapNode, line: line}
	for _, source := range slices.Backward(sources) {
		if source.kind != mapNode {
			return nil, syntaxErrorf(line, "<< merges maps, not %s", source)
		}
		if y.valuesLeft -= 1 + len(source.members); y.valuesLeft < 0 {
			return nil, expandsTooFar(line)
		}
		for _, m := range source.members {
			m.merged = true
			result.members = append(result.members, m)
		}
	}
	result.members = append(result.members, own...)
	return result, nil
}

func (y *yamlReader) key(from ast.Node, depth int) (string, *syntaxError) {
	key, err := y.value(from, depth+1)
	switch {
	case err != nil:
		return "", err
	case key.kind == nullNode:
		return from.GetToken().Value, nil
	case !key.scalar():
		return "", syntaxErrorf(key.line, "a key cannot be %s: %s", key, quoteHint)
	default:
		return key.text, nil
	}
}

// measure bounds the document as it is with every alias written out.
func (y *yamlReader) measure(n *node, depth int) *syntaxError {
	y.valuesLeft--
	y.bytesLeft -= len(n.text)
	switch {
	case depth > maxDepth:
		return tooDeep(n.line)
	case y.valuesLeft < 0 || y.bytesLeft < 0:
		return expandsTooFar(n.line)
	}
	for _, item := range n.items {
		if err := y.measure(item, depth+1); err != nil {
			return err
		}
	}
	for _, m := range n.members {
		y.bytesLeft -= len(m.key)
		if err := y.measure(m.value, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func expandsTooFar(line int) *syntaxError {
	return syntaxErrorf(line, "aliases expand the file to more than %d values or %d MiB", maxYAMLTokens, maxDocumentBytes>>20)
}
