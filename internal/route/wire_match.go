package route

import (
	"sync"

	"serviced/domain/template"
)

func matcher(pattern string) func(application string) bool {
	return patterns.get(pattern, func() func(string) bool { return template.Matcher(pattern) })
}

type exporterText struct {
	source string
	index  int
}

type evaluated struct {
	text string
	err  error
}

func forExporter(source string, index int) (string, error) {
	result := texts.get(exporterText{source, index}, func() (e evaluated) {
		e.text, e.err = template.ForExporter(source, index)
		return e
	})
	return result.text, result.err
}

// Every instance is wired anew at each change of its application, with the same few patterns and templates.
var (
	patterns memo[string, func(string) bool]
	texts    memo[exporterText, evaluated]
)

// memo remembers the results of a pure function, and starts afresh when it is full.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

const memoSize = 8192

func (m *memo[K, V]) get(key K, compute func() V) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, known := m.values[key]
	if !known {
		if m.values == nil || len(m.values) >= memoSize {
			m.values = map[K]V{}
		}
		value = compute()
		m.values[key] = value
	}
	return value
}
