package template

import (
	"bytes"
	"fmt"
	gotemplate "text/template"

	"serviced/domain"
)

// A step is about one operand evaluated or one piece of text written.
const (
	maxInstanceSteps = 2_000_000
	maxInstanceBytes = 16 << 20
	maxTotalSteps    = 30_000_000
	bytesPerStep     = 256
)

// limitError says that evaluation took more than its share.
type limitError string

func (e limitError) Error() string { return string(e) }

// usage is what the texts of one instance have taken.
type usage struct{ steps, bytes int }

// evaluator evaluates texts within bounds, for one goroutine.
type evaluator struct {
	*report
	tree       *Tree
	instance   usage
	totalSteps int
	bound      map[string]*gotemplate.Template // by source, with this evaluator's functions
	output     bytes.Buffer
}

func (e *evaluator) spend(steps, size int) error {
	steps += size / bytesPerStep
	e.instance.steps += steps
	e.instance.bytes += size
	e.totalSteps += steps
	switch {
	case e.instance.bytes > maxInstanceBytes:
		return limitError(fmt.Sprintf("the templates of one instance make more than %d MiB of text", maxInstanceBytes>>20))
	case e.instance.steps > maxInstanceSteps:
		return limitError(fmt.Sprintf("the templates of one instance take more than %d steps: look for loops within loops", maxInstanceSteps))
	case e.exhausted():
		return limitError(fmt.Sprintf("the templates of all instances take more than %d steps: loop less where InstanceID is used", maxTotalSteps))
	default:
		return nil
	}
}

func (e *evaluator) exhausted() bool { return e.totalSteps > maxTotalSteps }

// Write takes a template's output, and the empty writes that stand for its work.
func (e *evaluator) Write(p []byte) (int, error) {
	if err := e.spend(1, len(p)); err != nil {
		return 0, err
	}
	return e.output.Write(p)
}

// result is what a text comes to for an instance, checked by the text's rule. A text
// that fails draws a fault and gets its share back, so that others are not blamed for it.
func (e *evaluator) result(t text, dot *view) (value string, ok bool) {
	if e.exhausted() {
		return "", false // the text that exhausted it has the fault
	}
	before := e.instance
	value, err := e.evaluate(t, dot)
	if err == nil {
		return value, true
	}
	e.instance = before
	prefix := ""
	if t.varies() {
		prefix = fmt.Sprintf("instance %d: ", dot.InstanceID)
	}
	e.templateFault(t, prefix, err)
	return "", false
}

func (e *evaluator) evaluate(t text, dot *view) (string, error) {
	if !isTemplate(t.source) {
		return t.source, t.check(t.source)
	}
	bound, err := e.bind(t.source)
	if err != nil {
		return "", err
	}
	e.output.Reset()
	if err := bound.Execute(e, dot); err != nil {
		return "", err
	}
	result := e.output.String()
	return result, t.check(result)
}

func (e *evaluator) bind(source string) (*gotemplate.Template, error) {
	if bound := e.bound[source]; bound != nil {
		return bound, nil
	}
	p := e.tree.programs.get(source)
	if p.err != nil {
		return nil, p.err
	}
	bound, err := p.template.Clone()
	if err != nil {
		return nil, fmt.Errorf("copy the template: %w", err)
	}
	if e.bound == nil {
		e.bound = map[string]*gotemplate.Template{}
	}
	e.bound[source] = bound.Funcs(e.functions())
	return bound, nil
}

// view is a service as a template sees it.
type view struct {
	*domain.Service
	InstanceID    int
	RAMCommitment uint64
	MemoryLimit   uint64
	// CPUCommitment is a uint64 if it is whole, so that it compares with integers, and a float64 otherwise.
	CPUCommitment any
}

func viewOf(s *domain.Service, index int) *view {
	v := &view{Service: s, InstanceID: index, RAMCommitment: unsigned(s.RAMCommitment.Bytes()), MemoryLimit: unsigned(s.MemoryLimit)}
	v.CPUCommitment = s.CPUCommitment
	if whole := uint64(s.CPUCommitment); float64(whole) == s.CPUCommitment {
		v.CPUCommitment = whole
	}
	return v
}

func unsigned(n domain.Bytes) uint64 {
	if n < 0 {
		return 0
	}
	return uint64(n)
}

// String is what {{.}} prints.
func (v *view) String() string { return v.Name }
