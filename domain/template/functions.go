package template

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	gotemplate "text/template"

	"serviced/domain"
)

func (e *evaluator) functions() gotemplate.FuncMap {
	return gotemplate.FuncMap{
		"parent":        e.parent,
		"child":         e.child,
		"context":       e.context,
		"getContext":    e.getContext,
		"contextFilter": e.contextFilter,
		"percentScale":  percentScale,
		"bytesToMB":     bytesToMB,
		"plus":          plus,
		"each":          e.each,
		"uintToInt":     toInt,

		// The built-ins that make text could double it in a loop, without ever writing any.
		"print":    e.metered(fmt.Sprint),
		"println":  e.metered(fmt.Sprintln),
		"html":     e.metered(gotemplate.HTMLEscaper),
		"js":       e.metered(gotemplate.JSEscaper),
		"urlquery": e.metered(gotemplate.URLQueryEscaper),
		"printf":   e.printf,

		weighText: e.weighText,
		weighKeys: e.weighKeys,
	}
}

func (e *evaluator) parent(of *view) (*view, error) {
	parent := e.tree.Service(of.ParentServiceID)
	if parent == nil {
		return nil, fmt.Errorf("%s has no parent", quote(of.Name))
	}
	return viewOf(parent, 0), nil
}

// child gives an empty service where there is none, which templates use to ask whether there is.
func (e *evaluator) child(of *view, name string) *view {
	e.owe(len(name) / bytesPerStep)
	child := e.tree.byName[sibling{of.ID, name}]
	if child == nil || of.ID == "" {
		child = new(domain.Service)
	}
	return viewOf(child, 0)
}

func (e *evaluator) context(of *view) (map[string]any, error) { return e.contextFilter(of, "") }

func (e *evaluator) getContext(of *view, key string) any {
	for s := range e.tree.lineage(of.Service) {
		e.owe(len(key) / bytesPerStep)
		if value, ok := s.Context[key]; ok {
			return value
		}
	}
	return nil
}

func (e *evaluator) contextFilter(of *view, prefix string) (map[string]any, error) {
	merged := map[string]any{}
	for _, s := range slices.Backward(slices.Collect(e.tree.lineage(of.Service))) {
		if err := e.spend(len(s.Context), 0); err != nil {
			return nil, err
		}
		for key, value := range s.Context {
			e.owe(len(key) / bytesPerStep)
			if rest, ok := strings.CutPrefix(key, prefix); ok {
				merged[rest] = value
			}
		}
	}
	return merged, nil
}

// maxExact is the largest whole number that a float64 is sure to hold.
const maxExact = 1 << 53

// toFloat takes a number of any type, since fields, literals and Context each have their own.
func toFloat(number any) (float64, error) {
	switch v := reflect.ValueOf(number); {
	case v.CanInt():
		return float64(v.Int()), nil
	case v.CanUint():
		return float64(v.Uint()), nil
	case v.CanFloat():
		return v.Float(), nil
	case number == nil:
		return 0, errors.New("needs a number, but the value is missing")
	default:
		return 0, fmt.Errorf("needs a number, not a %s", v.Kind())
	}
}

func toInt(number any) (int, error) {
	n, err := toFloat(number)
	if err == nil && (n != math.Trunc(n) || math.Abs(n) >= maxExact) {
		return 0, fmt.Errorf("needs a whole number of at most 15 digits, not %v", number)
	}
	return int(n), err
}

func percentScale(amount, fraction any) (uint64, error) {
	n, err := toFloat(amount)
	if err != nil {
		return 0, err
	}
	f, err := toFloat(fraction)
	if err != nil {
		return 0, err
	}
	scaled := math.Round(n * f)
	if !(scaled >= 0 && scaled < math.MaxInt64) {
		return 0, fmt.Errorf("%v times %v is out of range", amount, fraction)
	}
	return uint64(scaled), nil
}

func bytesToMB(amount any) (uint64, error) { return percentScale(amount, 1.0/(1<<20)) }

func plus(first, second any) (int, error) {
	a, err := toInt(first)
	if err != nil {
		return 0, err
	}
	b, err := toInt(second)
	return a + b, err
}

func (e *evaluator) each(count any) ([]int, error) {
	n, err := toInt(count)
	if err != nil {
		return nil, err
	}
	if n < 0 || n > domain.MaxInstances {
		return nil, fmt.Errorf("counts from 0 to %d, not to %d", domain.MaxInstances, n)
	}
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers, e.spend(n, 0)
}

// admit pays for printing args before it is done, and gives the length of the longest.
func (e *evaluator) admit(args []any) (longest int, err error) {
	for _, arg := range args {
		size := len(fmt.Sprint(arg))
		if err := e.spend(1, size); err != nil {
			return 0, err
		}
		longest = max(longest, size)
	}
	return longest, nil
}

func (e *evaluator) metered(render func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		if _, err := e.admit(args); err != nil {
			return "", err
		}
		return render(args...), nil
	}
}

const maxWidth = 1000

var (
	verbOptions = regexp.MustCompile(`%[-+# \d.*\[\]]*[%p]?`)
	digits      = regexp.MustCompile(`\d+`)
)

func (e *evaluator) printf(format string, args ...any) (string, error) {
	longest, err := e.admit(args)
	if err != nil {
		return "", err
	}
	size := len(format)
	for _, options := range verbOptions.FindAllString(format, -1) {
		if strings.Contains(options, "[") {
			size += longest // an index can print an argument again
		}
		if strings.Contains(options, "*") {
			return "", errors.New("a width of * is not supported")
		}
		if strings.HasSuffix(options, "p") {
			return "", errors.New("%p is not supported, as an address differs from master to master")
		}
		for _, number := range digits.FindAllString(options, -1) {
			width, err := strconv.Atoi(number)
			if err != nil || width > maxWidth {
				return "", fmt.Errorf("a width may be %d at most", maxWidth)
			}
			size += width
		}
	}
	if err := e.spend(len(format), size); err != nil {
		return "", err
	}
	result := fmt.Sprintf(format, args...)
	return result, e.spend(0, len(result))
}
