package template

import "serviced/domain"

// ForExporter evaluates an import's PortTemplate or VirtualAddress for the exporting instance of that index.
func ForExporter(source string, index int) (string, error) {
	if !isTemplate(source) {
		return source, nil
	}
	tree := NewTree([]domain.Service{{ID: "exporter"}})
	e := &evaluator{report: new(report), tree: tree}
	return e.evaluate(text{source: source}, viewOf(tree.Service("exporter"), index))
}
