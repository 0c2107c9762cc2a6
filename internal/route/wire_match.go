package route

import (
	"regexp"
	"sync"

	"serviced/domain"
	"serviced/domain/template"
)

// Matches reports whether an import's pattern matches the whole of an export's Application.
// A pattern that is no regular expression matches only its own text.
func Matches(imp domain.Import, application string) bool {
	return matcher(imp.Pattern)(application)
}

func matcher(pattern string) func(application string) bool {
	if IsLiteral(pattern) {
		return func(application string) bool { return application == pattern }
	}
	return patterns.get(pattern, func() func(string) bool {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return func(application string) bool { return application == pattern }
		}
		// Anchors pasted round a pattern can be escaped by it, as by `a)|(b` or `\Qa`.
		compiled.Longest()
		return func(application string) bool {
			span := compiled.FindStringIndex(application)
			return span != nil && span[0] == 0 && span[1] == len(application)
		}
	})
}

// IsLiteral reports whether a pattern can match nothing but its own text.
func IsLiteral(pattern string) bool { return regexp.QuoteMeta(pattern) == pattern }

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
