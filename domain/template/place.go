package template

import "strconv"

// document is where values came from: a file, or a deployed service with no root.
type document struct {
	name string
	root *node
	// included maps the key of a text to the file that it was read from.
	included map[string]string
}

// place is a path to a value. Its key and line are worked out only when something is wrong there.
type place struct {
	doc    *document
	parent *place
	step   step
	name   string
	index  int
}

const maxKeyShown = 300

type step uint8

const (
	stepField step = iota
	stepEntry
	stepItem
)

func top(doc *document) *place { return &place{doc: doc} }

// field is a key of the format, which matches in any case.
func (p *place) field(name string) *place {
	return &place{doc: p.doc, parent: p, step: stepField, name: name}
}

// entry is a key of the author's choosing.
func (p *place) entry(name string) *place {
	return &place{doc: p.doc, parent: p, step: stepEntry, name: name}
}

func (p *place) item(index int) *place {
	return &place{doc: p.doc, parent: p, step: stepItem, index: index}
}

// key spells the path, such as Services[0].ConfigFiles["/etc/motd"].Owner.
func (p *place) key() string {
	if p.parent == nil {
		return ""
	}
	switch above := p.parent.key(); {
	case p.step == stepItem:
		return above + "[" + strconv.Itoa(p.index) + "]"
	case p.step == stepEntry:
		return above + "[" + strconv.Quote(shorten(p.name, maxKeyShown)) + "]"
	case above == "":
		return p.name
	default:
		return above + "." + p.name
	}
}

// find is the value at the place and its line. For one that is absent, it is nil and the line of what should hold it.
func (p *place) find() (value *node, line int) {
	if p.parent == nil {
		if p.doc.root == nil {
			return nil, 0
		}
		return p.doc.root, p.doc.root.line
	}
	above, line := p.parent.find()
	if above == nil {
		return nil, line
	}
	if p.step == stepItem {
		if p.index >= len(above.items) {
			return nil, line
		}
		return above.items[p.index], above.items[p.index].line
	}
	if m := above.member(p.name, p.step == stepField); m != nil {
		return m.value, m.line
	}
	return nil, line
}

// given reports whether the author set the value.
func (p *place) given() bool {
	value, _ := p.find()
	return value != nil && value.kind != nullNode
}

func (p *place) fault(message string) Fault {
	_, line := p.find()
	return Fault{File: p.doc.name, Line: line, Key: p.key(), Message: message}
}
