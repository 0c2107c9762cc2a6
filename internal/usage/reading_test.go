package usage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/domain/api"
)

func TestRecentMemoryCoversTheLastFewMinutes(t *testing.T) {
	var book Book
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	note := func(memory domain.Bytes) {
		now = now.Add(Every)
		book.Note("h", Entry{Host: domain.Usage{Memory: 10 * memory}, Instances: map[string]Instance{"web": {Usage: domain.Usage{Memory: memory}}}}, now)
	}
	note(90)
	note(10)
	assert.Equal(t, &api.RecentMemory{Max: 900, Mean: 500}, book.HostMemory("h", now))
	assert.Equal(t, &api.RecentMemory{Max: 90, Mean: 50}, book.InstanceMemory("h", "web", now))
	assert.Nil(t, book.InstanceMemory("h", "db", now))

	for range int(2 * peakSpan / Every) {
		note(10)
	}
	assert.Equal(t, &api.RecentMemory{Max: 10, Mean: 10}, book.InstanceMemory("h", "web", now))
	assert.Nil(t, book.HostMemory("h", now.Add(2*ShelfLife)))
}
