package history

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
)

// troubles are what is wrong at present, by topic. Each is logged as it begins and as it ends, not each time it recurs.
type troubles struct {
	log *slog.Logger

	mu      sync.Mutex
	current map[string]string
}

func newTroubles(log *slog.Logger) *troubles {
	return &troubles{log: log, current: map[string]string{}}
}

// note records how something went. A nil error ends the topic's trouble.
func (t *troubles) note(topic string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, known := t.current[topic]
	if err == nil {
		if known {
			t.log.Info("the history has recovered", "topic", topic)
		}
		delete(t.current, topic)
		return
	}
	if !known {
		t.log.Warn("the history has a problem", "topic", topic, "error", err)
	}
	t.current[topic] = err.Error()
}

func (t *troubles) has(topic string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, known := t.current[topic]
	return known
}

func (t *troubles) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Join(slices.Compact(slices.Sorted(maps.Values(t.current))), "; ")
}
