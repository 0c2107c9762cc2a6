package cli

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"serviced/cli/internal/conf"
)

type column[T any] struct {
	title string
	cell  func(T) string
}

// table is a way to show rows of one type.
type table[T any] struct {
	columns []column[T]
	// usual names the columns that show unless others are asked for; empty means all.
	usual string
	// empty says that there are no rows, and how to make one.
	empty string
}

// pick finds the columns in a comma-separated list of titles.
func (t table[T]) pick(fields string) ([]column[T], error) {
	var picked []column[T]
	for _, field := range conf.SplitList(fields) {
		i := slices.IndexFunc(t.columns, func(c column[T]) bool { return strings.EqualFold(c.title, field) })
		if i < 0 {
			return nil, usageErrorf("there is no field %q; the fields are %s", field, strings.Join(titles(t.columns), ","))
		}
		picked = append(picked, t.columns[i])
	}
	switch {
	case len(picked) > 0:
		return picked, nil
	case t.usual != "":
		return t.pick(t.usual)
	default:
		return t.columns, nil
	}
}

// print shows the columns that --show-fields asks for.
func (t table[T]) print(s *session, rows []T) error {
	columns, err := t.pick(s.String("show-fields"))
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		s.notef("%s", t.empty)
		return nil
	}
	s.write(render(columns, rows))
	return nil
}

// list prints rows as a table, or as JSON if that was asked for.
func (t table[T]) list(s *session, rows []T) error {
	if s.Bool("json") {
		return s.printJSON(rows)
	}
	return t.print(s, rows)
}

func titles[T any](columns []column[T]) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.title
	}
	return names
}

// render pads cells with spaces. An empty one before the last shows as a dash, so that the columns can be counted.
func render[T any](columns []column[T], rows []T) string {
	lines := [][]string{titles(columns)}
	for _, row := range rows {
		cells := make([]string, len(columns))
		for i, c := range columns {
			if cells[i] = escape(c.cell(row)); cells[i] == "" && i < len(columns)-1 {
				cells[i] = "-"
			}
		}
		lines = append(lines, cells)
	}
	widths := make([]int, len(columns))
	for _, cells := range lines {
		for i, cell := range cells {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	var out strings.Builder
	for _, cells := range lines {
		for i, cell := range cells[:len(cells)-1] {
			cells[i] += strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell))
		}
		out.WriteString(strings.TrimRight(strings.Join(cells, "  "), " ") + "\n")
	}
	return out.String()
}

// printSome prints a part of a report: at most so many rows, and nothing if there are none.
func printSome[T any](s *session, what string, most int, rows []T, columns []column[T]) {
	if len(rows) > 0 {
		s.write("\n" + render(columns, rows[:min(len(rows), most)]))
	}
	if more := len(rows) - most; more > 0 {
		s.linef("and %d more %s; --json lists all", more, what)
	}
}

// treeStyle draws a row's place in a tree.
type treeStyle struct {
	branch, last string // before a row with and without later siblings
	trunk, gap   string // below those two
}

func (s *session) treeStyle() treeStyle {
	switch {
	case s.Bool("ascii") || s.asciiTrees:
		return treeStyle{branch: "|-", last: "+-", trunk: "| ", gap: "  "}
	case isTerminal(s.App.Writer):
		return treeStyle{branch: "├─", last: "└─", trunk: "│ ", gap: "  "}
	default:
		return treeStyle{branch: "  ", last: "  ", trunk: "  ", gap: "  "}
	}
}

// treeIndents gives what goes before each name. Rows come in tree order, and neighbours may share an ID.
func treeIndents[T any](style treeStyle, rows []T, link func(T) (id, parent string)) []string {
	lastChild := map[string]int{}
	for i, row := range rows {
		_, parent := link(row)
		lastChild[parent] = i
	}
	indents := make([]string, len(rows))
	below := map[string]string{}
	for i, row := range rows {
		id, parent := link(row)
		switch inherited, nested := below[parent]; {
		case !nested:
			below[id] = ""
		case lastChild[parent] == i:
			indents[i], below[id] = inherited+style.last, inherited+style.gap
		default:
			indents[i], below[id] = inherited+style.branch, inherited+style.trunk
		}
	}
	return indents
}
