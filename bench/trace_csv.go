package main

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
	"serviced/scheduler/cards"
)

const (
	mebibyte = 1 << 20
	// maxAmount keeps sums of millicores and of bytes from overflowing.
	maxAmount = 1 << 32
	// maxArrivals bounds a list that needs so little GPU that it would be drawn from almost for ever.
	maxArrivals = 10_000_000
)

func readExperiments(nodesPath, tasksPath string) (experiments, error) {
	nodes, err := readTable(nodesPath, []string{"cpu_milli", "memory_mib", "gpu"}, readNode)
	if err != nil {
		return nil, err
	}
	tasks, err := readTable(tasksPath, []string{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"}, readTask)
	if err != nil {
		return nil, err
	}
	switch capacity, demand := milliGPUs(nodes), totalDemand(tasks); {
	case capacity == 0:
		return nil, fmt.Errorf("%s: no node has a GPU", nodesPath)
	case demand == 0:
		return nil, fmt.Errorf("%s: no task needs a GPU", tasksPath)
	case slices.ContainsFunc(tasks, func(t traceTask) bool { return len(t.models) > 0 }) &&
		!slices.ContainsFunc(nodes, func(n traceNode) bool { return n.model != "" }):
		return nil, fmt.Errorf("%s: no node has a model, but tasks in %s have a gpu_spec", nodesPath, tasksPath)
	case float64(capacity)*peakLoad/100/float64(demand)*float64(len(tasks)) > maxArrivals:
		return nil, fmt.Errorf("%s: the tasks need so little GPU that it would take over %d to load the nodes", tasksPath, maxArrivals)
	}
	slices.SortStableFunc(tasks, func(a, b traceTask) int { return cmp.Compare(a.name, b.name) })
	numberModels(nodes, tasks)
	return func(seed int64) experiment { return inflate(nodes, tasks, seed) }, nil
}

// numberModels renames the models, as a trace means a whole name, and the planner matches any part of one but for a number's.
func numberModels(nodes []traceNode, tasks []traceTask) {
	names := map[string]string{}
	rename := func(model *string) {
		given := strings.ToLower(strings.TrimSpace(*model))
		if names[given] == "" {
			names[given] = "M" + strconv.Itoa(len(names))
		}
		*model = names[given]
	}
	for i := range nodes {
		rename(&nodes[i].model)
	}
	for _, t := range tasks {
		for i := range t.models {
			rename(&t.models[i])
		}
	}
}

func readNode(r *row) traceNode {
	return traceNode{capacity: r.resources(), cards: int(r.number("gpu", cards.Max)), model: r.text("model")}
}

func readTask(r *row) traceTask {
	t := traceTask{name: r.text("name"), request: r.resources(), cards: int(r.number("num_gpu", cards.Max)), milli: r.number("gpu_milli", domain.WholeCard)}
	if (t.cards == 0) != (t.milli == 0) {
		r.fail("num_gpu is %d and gpu_milli is %d, but if either is 0 both must be", t.cards, t.milli)
	} else if t.cards > 1 && t.milli < domain.WholeCard {
		r.fail("gpu_milli is %d, but must be %d when num_gpu is above 1", t.milli, domain.WholeCard)
	}
	t.models = strings.FieldsFunc(r.text("gpu_spec"), func(c rune) bool { return c == '|' })
	return t
}

// readTable reads a CSV file whose first line names its columns.
func readTable[T any](path string, required []string, read func(*row) T) ([]T, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	reader := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(content, []byte("\ufeff"))))
	reader.FieldsPerRecord, reader.TrimLeadingSpace = -1, true
	header, err := reader.Read()
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var r row
	if r.columns, err = findColumns(header, required); err != nil {
		line, _ := reader.FieldPos(0)
		return nil, fmt.Errorf("%s:%d: %w", path, line, err)
	}
	var list []T
	for {
		switch r.fields, err = reader.Read(); {
		case errors.Is(err, io.EOF):
			return list, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, err)
		case strings.TrimSpace(strings.Join(r.fields, "")) == "": // as spreadsheets leave at the end
		case len(r.fields) != len(header):
			r.fail("it has %d fields, but the header has %d", len(r.fields), len(header))
		default:
			list = append(list, read(&r))
		}
		if r.err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("%s:%d: %w", path, line, r.err)
		}
	}
}

func findColumns(header, required []string) (map[string]int, error) {
	columns := map[string]int{}
	for i, name := range header {
		name = strings.ToLower(strings.TrimSpace(name))
		if _, twice := columns[name]; twice && name != "" {
			return nil, fmt.Errorf("there are two columns %s", name)
		}
		columns[name] = i
	}
	for _, name := range required {
		if _, has := columns[name]; !has {
			return nil, fmt.Errorf("there is no column %s; the first line must name %s, with commas between", name, strings.Join(required, ", "))
		}
	}
	return columns, nil
}

// row is one line of a table. It keeps the first fault that is found in it.
type row struct {
	columns map[string]int
	fields  []string
	err     error
}

func (r *row) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// text is empty if there is no such column.
func (r *row) text(column string) string {
	if i, has := r.columns[column]; has {
		return strings.TrimSpace(r.fields[i])
	}
	return ""
}

func (r *row) number(column string, most int64) int64 {
	n, err := strconv.ParseInt(r.text(column), 10, 64)
	if err != nil || n < 0 || n > most {
		r.fail("%s must be a whole number from 0 to %d, not %q", column, most, r.text(column))
	}
	return n
}

func (r *row) resources() domain.Resources {
	return domain.Resources{Millicores: r.number("cpu_milli", maxAmount), Memory: domain.Bytes(r.number("memory_mib", maxAmount)) * mebibyte}
}
