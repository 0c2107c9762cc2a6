package template

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
)

// Fault is one thing wrong with a template. Where there is no file, File is the service's path and Line is 0.
type Fault struct {
	File    string
	Line    int
	Key     string
	Message string
}

// String is "file:line: Key.Path: message", less the parts that are unknown. It is safe to print on a terminal.
func (f Fault) String() string {
	where := f.File
	switch {
	case f.Line > 0 && where == "":
		where = "line " + strconv.Itoa(f.Line)
	case f.Line > 0:
		where += ":" + strconv.Itoa(f.Line)
	}
	parts := slices.DeleteFunc([]string{where, f.Key, f.Message}, func(part string) bool { return part == "" })
	var text strings.Builder
	for _, r := range strings.Join(parts, ": ") {
		if strconv.IsPrint(r) {
			text.WriteRune(r)
		} else {
			text.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return text.String()
}

// Faults is an error of the kind domain.Invalid that lists every fault, one a line.
type Faults []Fault //nolint:errname // It is a list first, and an error only as a whole.

func (f Faults) Error() string { return strings.Join(f.lines(), "\n") }

// Unwrap gives the faults their kind.
func (f Faults) Unwrap() error { return &domain.Error{Kind: domain.Invalid, Message: f.Error()} }

func (f Faults) lines() []string {
	var lines []string
	for _, fault := range f {
		lines = append(lines, fault.String())
	}
	return lines
}

// maxFindings bounds the faults, and the warnings, of one report.
const maxFindings = 500

// findings is a bounded list of faults.
type findings struct {
	list    Faults
	omitted int
}

func (f *findings) full() bool { return len(f.list) >= maxFindings }

func (f *findings) sorted() Faults {
	list := slices.Clone(f.list)
	slices.SortStableFunc(list, func(a, b Fault) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	if f.omitted > 0 {
		list = append(list, Fault{Message: fmt.Sprintf("and %d more", f.omitted)})
	}
	return list
}

// report gathers what is wrong, so that the author hears all of it at once.
type report struct {
	faults, warnings findings
	// faulty holds the values that have a fault. Whatever else is found in them is only its echo.
	faulty map[spot]bool
	read   tally
}

type spot struct {
	doc *document
	key string
}

func (r *report) fault(at *place, format string, args ...any) {
	if r.add(&r.faults, at, format, args) {
		if r.faulty == nil {
			r.faulty = map[spot]bool{}
		}
		r.faulty[spot{at.doc, at.key()}] = true
	}
}

func (r *report) warn(at *place, format string, args ...any) { r.add(&r.warnings, at, format, args) }

func (r *report) add(to *findings, at *place, format string, args []any) bool {
	if to.full() {
		to.omitted++
		return false
	}
	if r.echoes(at) {
		return false
	}
	to.list = append(to.list, at.fault(shorten(fmt.Sprintf(format, args...), maxMessage)))
	return true
}

func (r *report) echoes(at *place) bool {
	for p := at; p != nil && len(r.faulty) > 0; p = p.parent {
		if r.faulty[spot{p.doc, p.key()}] {
			return true
		}
	}
	return false
}

// faultIn reports a fault in a file as a whole, or in one of its lines.
func (r *report) faultIn(file string, line int, format string, args ...any) {
	r.fault(top(&document{name: file, root: &node{line: line}}), format, args...)
}

func (r *report) warnIn(file string, line int, format string, args ...any) {
	r.warn(top(&document{name: file, root: &node{line: line}}), format, args...)
}

func (r *report) err() error {
	if len(r.faults.list) == 0 {
		return nil
	}
	return r.faults.sorted()
}

func (r *report) warningLines() []string { return r.warnings.sorted().lines() }

const (
	maxQuoted  = 60
	maxMessage = 500
)

// quote shows a user's text in a message.
func quote(text string) string { return strconv.Quote(shorten(text, maxQuoted)) }

func shorten(text string, length int) string {
	if len(text) <= length {
		return text
	}
	return strings.ToValidUTF8(text[:length], "") + "..."
}
