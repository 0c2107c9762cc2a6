package main

import (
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
	case float64(capacity)*peakLoad/100/float64(demand)*float64(len(tasks)) > maxArrivals:
		return nil, fmt.Errorf("%s: the tasks need so little GPU that it would take over %d to load the nodes", tasksPath, maxArrivals)
	}
	slices.SortStableFunc(tasks, func(a, b traceTask) int { return cmp.Compare(a.name, b.name) })
	spellModels(nodes, tasks)
	return func(seed int64) experiment { return inflate(nodes, tasks, seed) }, nil
}

// spellModels brackets the models' names, as a trace means them whole, and the planner matches any part of one.
func spellModels(nodes []traceNode, tasks []traceTask) {
	for i := range nodes {
		nodes[i].model = "[" + nodes[i].model + "]"
	}
	for _, t := range tasks {
		for i, model := range t.models {
			t.models[i] = "[" + model + "]"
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
	}
	t.models = strings.FieldsFunc(r.text("gpu_spec"), func(c rune) bool { return c == '|' })
	return t
}

// readTable reads a CSV file whose first line names its columns.
func readTable[T any](path string, required []string, read func(*row) T) ([]T, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := csv.NewReader(file)
	header, err := reader.Read()
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r := row{columns: map[string]int{}}
	for i, name := range header {
		r.columns[strings.TrimSpace(strings.TrimPrefix(name, "\ufeff"))] = i
	}
	for _, name := range required {
		if _, has := r.columns[name]; !has {
			return nil, fmt.Errorf("%s:1: there is no column %s", path, name)
		}
	}
	var list []T
	for {
		if r.fields, err = reader.Read(); errors.Is(err, io.EOF) {
			return list, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if list = append(list, read(&r)); r.err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("%s:%d: %w", path, line, r.err)
		}
	}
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
