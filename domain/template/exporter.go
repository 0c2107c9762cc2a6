package template

import (
	"errors"

	"serviced/domain"
)

// ForExporter evaluates an import's PortTemplate or VirtualAddress for the exporting instance of that index.
func ForExporter(source string, index int) (string, error) {
	if !isTemplate(source) {
		return source, nil
	}
	const id = "exporter"
	tree := NewTree([]domain.Service{{ID: id}})
	e := &evaluator{report: new(report), tree: tree}
	return e.evaluate(text{source: source}, viewOf(tree.Service(id), index))
}

// exporterText is a text that hosts evaluate with ForExporter, as exporters come and go. They know nothing of the services.
func exporterText(at *place, source string, rule func(string) error) text {
	return text{at: at, source: source, firstOnly: true, rule: func(result string) error {
		if alone, err := ForExporter(source, 0); err != nil || alone != result {
			return errors.New("may use only .InstanceID, which here is the exporter's, and plus")
		}
		return rule(result)
	}}
}
