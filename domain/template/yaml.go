package template

import (
	"bytes"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"serviced/domain/internal/yamldoc"
)

// maxYAMLBytes is less than JSON's bound because the parser builds its whole tree before any value can be counted.
const maxYAMLBytes = 2 << 20

const (
	quoteHint    = "put text that starts with {{ in quotes"
	noBreakSpace = "\u00a0"
	noBreakHint  = "a no-break space (U+00A0) stands where an ordinary space should"
)

func readYAML(content []byte, read *tally) (*node, *syntaxError) {
	if len(content) > maxYAMLBytes {
		return nil, syntaxErrorf(0, "a YAML file may be %d MiB at most: use a directory or JSON", maxYAMLBytes>>20)
	}
	bodies, err := yamldoc.Bodies(content)
	switch {
	case err != nil:
		return nil, explainYAML(content, err)
	case len(bodies) == 0:
		return nil, syntaxErrorf(0, "the file is empty")
	case len(bodies) > 1:
		return nil, syntaxErrorf(bodies[1].Line, "a second YAML document starts here, but a file holds only one")
	}
	return (&yamlReader{read}).value(bodies[0], 0)
}

var yamlErrorPrefix = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?`)

// maxSearchedBytes is the largest file that is worth parsing a dozen times to find a line.
const maxSearchedBytes = 256 << 10

// explainYAML finds the line of a syntax error, and names the slips that people often make. The parser's
// own line is often that of the enclosing block, so this looks for the fewest lines that fail in the same way.
func explainYAML(content []byte, err error) *syntaxError {
	lines := bytes.SplitAfter(content, []byte("\n"))
	index := len(lines) - 1
	if len(content) <= maxSearchedBytes {
		index = sort.Search(index, func(last int) bool {
			_, partial := yamldoc.Bodies(bytes.Join(lines[:last+1], nil))
			return partial != nil && partial.Error() == err.Error()
		})
	} else {
		line, _ := strconv.Atoi(yamlErrorPrefix.FindStringSubmatch(err.Error())[1]) // it may name none
		index = min(max(line-1, 0), index)
	}
	cause := yamlErrorPrefix.ReplaceAllString(err.Error(), "")
	text := strings.TrimLeft(string(lines[index]), " ")
	switch {
	case strings.HasPrefix(text, "\t"):
		cause = "indent with spaces, not tabs"
	case strings.HasPrefix(text, "```"):
		cause = "remove the Markdown fence"
	case strings.Contains(text, noBreakSpace):
		cause = noBreakHint
	case index > 0 && bytes.Contains(lines[index-1], []byte(":"+noBreakSpace)):
		index, cause = index-1, noBreakHint
	case strings.Contains(text, ": {{") || strings.HasPrefix(text, "- {{"):
		cause = quoteHint
	case strings.Contains(text, ": @") || strings.Contains(text, ": */") || strings.Contains(text, ": * "):
		cause = "put text that starts with @ or * in quotes"
	case strings.Contains(cause, "end of stream"):
		cause = "the quotes are not closed"
	case strings.Contains(cause, "mapping values") && strings.Count(text, ": ") > 1:
		cause = `put text that holds ": " in quotes`
	case strings.Contains(cause, "mapping values"), strings.Contains(cause, "expected key"), strings.Contains(cause, "expected '-'"):
		cause += ": check the indentation and the quotes"
	}
	return syntaxErrorf(index+1, "not valid YAML: %s", cause)
}

// yamlReader turns the parser's nodes into ours, with every alias written out, within bounds.
type yamlReader struct{ read *tally }

func (y *yamlReader) value(from *yaml.Node, depth int) (*node, *syntaxError) {
	y.read.values++
	y.read.addText(from.Value)
	switch {
	case depth > maxDepth:
		return nil, tooDeep(from.Line)
	case y.read.overflows():
		return nil, syntaxErrorf(from.Line, "with its aliases written out, the template holds more than %d values or %d MiB", maxValues, maxDocumentBytes>>20)
	case from.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}, from.ShortTag()):
		return nil, syntaxErrorf(from.Line, "the YAML tag %s is not supported: put text that starts with ! in quotes", quote(from.Tag))
	case from.Kind == yaml.AliasNode:
		return y.value(from.Alias, depth+1)
	case from.Kind == yaml.SequenceNode:
		return y.list(from, depth)
	case from.Kind == yaml.MappingNode:
		return y.mapping(from, depth)
	}
	scalar := &node{kind: textNode, loose: true, line: from.Line, text: from.Value}
	switch from.ShortTag() {
	case "!!null":
		scalar.kind = nullNode
	case "!!bool":
		scalar.kind = boolNode
	case "!!int", "!!float":
		scalar.kind = numberNode
	}
	return scalar, nil
}

func (y *yamlReader) list(from *yaml.Node, depth int) (*node, *syntaxError) {
	list := &node{kind: listNode, line: from.Line}
	for _, value := range from.Content {
		item, err := y.value(value, depth+1)
		if err != nil {
			return nil, err
		}
		list.items = append(list.items, item)
	}
	return list, nil
}

// mapping puts merged members before the map's own, and earlier sources after later ones, since the last of a key wins.
func (y *yamlReader) mapping(from *yaml.Node, depth int) (*node, *syntaxError) {
	var own []member
	var sources []*node
	for pair := range slices.Chunk(from.Content, 2) {
		key, err := y.key(pair[0], depth+1)
		if err != nil {
			return nil, err
		}
		switch value, err := y.value(pair[1], depth+1); {
		case err != nil:
			return nil, err
		case pair[0].ShortTag() != "!!merge":
			own = append(own, member{key: key, line: pair[0].Line, value: value})
		case value.kind == listNode:
			sources = append(sources, value.items...)
		default:
			sources = append(sources, value)
		}
	}
	var merged []member
	for _, source := range slices.Backward(sources) {
		if source.kind != mapNode {
			return nil, syntaxErrorf(source.line, "<< merges maps, not %s", source)
		}
		y.read.values += len(source.members) // merges within merges copy them again
		for _, m := range source.members {
			m.merged = true
			merged = append(merged, m)
		}
	}
	return &node{kind: mapNode, line: from.Line, members: append(merged, own...)}, nil
}

func (y *yamlReader) key(from *yaml.Node, depth int) (string, *syntaxError) {
	switch key, err := y.value(from, depth); {
	case err != nil:
		return "", err
	case key.kind == listNode || key.kind == mapNode:
		return "", syntaxErrorf(key.line, "not valid YAML: %s", quoteHint)
	case strings.HasPrefix(key.text, noBreakSpace):
		return "", syntaxErrorf(key.line, "not valid YAML: %s", noBreakHint)
	default:
		return key.text, nil
	}
}
