package template

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	gotemplate "text/template"
	"text/template/parse"
)

const (
	programName     = "text"
	maxProgramBytes = 1 << 20
	maxActions      = 10_000 // which bounds the depth of the parser's stack
	maxDefinitions  = 100
	maxPrograms     = 20_000 // each of which takes several kilobytes
	maxVariables    = 1000   // which are looked up one by one
)

// program is a parsed Go template, or the reason why there is none.
type program struct {
	template *gotemplate.Template
	err      error
}

// programs parses each text once. It is safe for concurrent use.
type programs struct {
	bySource sync.Map
	count    atomic.Int32
}

var errTooManyPrograms = fmt.Errorf("there are more than %d different texts with {{ in them", maxPrograms)

func (p *programs) get(source string) *program {
	known, ok := p.bySource.Load(source)
	if !ok && p.count.Load() >= maxPrograms {
		return &program{err: errTooManyPrograms}
	}
	if !ok {
		parsed := new(program)
		parsed.template, parsed.err = parseProgram(source)
		if known, ok = p.bySource.LoadOrStore(source, parsed); !ok {
			p.count.Add(1)
		}
	}
	result, _ := known.(*program)
	return result
}

func parseProgram(source string) (*gotemplate.Template, error) {
	if len(source) > maxProgramBytes {
		return nil, fmt.Errorf("a text with {{ in it may be %d MiB at most", maxProgramBytes>>20)
	}
	if strings.Count(source, "{{") > maxActions {
		return nil, fmt.Errorf("a text may hold %d actions at most", maxActions)
	}
	t, err := gotemplate.New(programName).Funcs(new(evaluator).functions()).Parse(source)
	if err != nil {
		return nil, err
	}
	if len(t.Templates()) > maxDefinitions {
		return nil, fmt.Errorf("defines more than %d templates", maxDefinitions)
	}
	calls := map[string][]string{}
	for _, defined := range t.Templates() {
		var m meter
		if err := m.list(defined.Root, 0); err != nil {
			return nil, err
		}
		if m.variables > maxVariables {
			return nil, fmt.Errorf("a text may declare %d variables at most", maxVariables)
		}
		calls[defined.Name()] = m.calls
	}
	if name, found := findCycle(calls, programName, map[string]bool{}); found {
		return nil, fmt.Errorf("the template %s calls itself, and recursion is not allowed", quote(name))
	}
	return t, nil
}

var errTooDeep = fmt.Errorf("actions are nested more than %d deep", maxDepth)

// meter makes a template's work visible. Package text/template cannot be interrupted, but it stops when
// a write fails. So an empty text goes before each piece of work, and the evaluator counts the writes.
type meter struct {
	calls     []string
	variables int
}

func (m *meter) list(list *parse.ListNode, depth int) error {
	if list == nil {
		return nil
	}
	if depth > maxDepth {
		return errTooDeep
	}
	tick := &parse.TextNode{NodeType: parse.NodeText}
	metered := []parse.Node{tick}
	for _, n := range list.Nodes {
		pipe, err := m.node(n, depth)
		if err != nil {
			return err
		}
		steps, err := m.operands(pipe, depth)
		if err != nil {
			return err
		}
		if _, loops := n.(*parse.RangeNode); loops {
			pipe.Cmds = append(pipe.Cmds, call(weighKeys, pipe.Pos))
		}
		for range steps {
			metered = append(metered, tick)
		}
		metered = append(metered, n)
	}
	list.Nodes = metered
	return nil
}

// node meters what is inside n, and gives the pipeline that n itself evaluates.
func (m *meter) node(n parse.Node, depth int) (*parse.PipeNode, error) {
	var branch *parse.BranchNode
	switch n := n.(type) {
	case *parse.ActionNode:
		return n.Pipe, nil
	case *parse.TemplateNode:
		m.calls = append(m.calls, n.Name)
		return n.Pipe, nil
	case *parse.IfNode:
		branch = &n.BranchNode
	case *parse.RangeNode:
		branch = &n.BranchNode
	case *parse.WithNode:
		branch = &n.BranchNode
	default:
		return nil, nil
	}
	if err := m.list(branch.List, depth+1); err != nil {
		return nil, err
	}
	return branch.Pipe, m.list(branch.ElseList, depth+1)
}

// operands gives the steps that n takes, and has the text that it compares weighed.
func (m *meter) operands(n parse.Node, depth int) (steps int, err error) {
	switch n := n.(type) {
	case *parse.ChainNode:
		steps, err = m.operands(n.Node, depth)
		return steps + len(strings.Join(n.Field, "."))/bytesPerStep, err
	case *parse.PipeNode:
		if n == nil {
			return 0, nil
		}
		if depth > maxDepth {
			return 0, errTooDeep
		}
		for _, variable := range n.Decl {
			if steps += len(variable.Ident[0]) / bytesPerStep; !n.IsAssign {
				m.variables++
			}
		}
		for _, command := range n.Cmds {
			for _, arg := range command.Args {
				more, err := m.operands(arg, depth+1)
				if err != nil {
					return 0, err
				}
				steps += more
			}
		}
		weighComparisons(n)
		return steps, nil
	default:
		return 1 + len(n.String())/bytesPerStep, nil
	}
}

// findCycle finds a template that calls itself. In open, true means on the present path and false means done.
func findCycle(calls map[string][]string, name string, open map[string]bool) (string, bool) {
	if onPath, seen := open[name]; seen {
		return name, onPath
	}
	open[name] = true
	for _, called := range calls[name] {
		if culprit, found := findCycle(calls, called, open); found {
			return culprit, true
		}
	}
	open[name] = false
	return "", false
}

var templateError = regexp.MustCompile(`(?s)^template: ` + programName + `:(\d+)(?::\d+)?: (?:executing ".*?" )?(.*)$`)

// templateFault reports an error of text/template in our own form, against the file that holds the text.
func (r *report) templateFault(t text, prefix string, err error) {
	if limit, ok := errors.AsType[limitError](err); ok {
		err = limit
	}
	if errors.Is(err, errTooManyPrograms) && len(r.faults.list) > 0 {
		return // every further text would say so
	}
	line, message := 0, err.Error()
	if match := templateError.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = strings.NewReplacer(" | "+weighText, "", " | "+weighKeys, "", "in type *template.view", "of a service", "started at "+programName+":", "started on line ").Replace(match[2])
	}
	switch file, included := t.at.doc.included[t.at.key()]; {
	case included:
		r.faultIn(file, line, "%s%s", prefix, message)
	case line > 0 && strings.Contains(t.source, "\n"):
		r.fault(t.at, "%sline %d of the text: %s", prefix, line, message)
	default:
		r.fault(t.at, "%s%s", prefix, message)
	}
}
