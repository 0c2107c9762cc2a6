package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestParseMoment(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 1, 31, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, wanted := range map[string]string{
		"90m": "2026-01-31T09:30:00Z", "2d": "2026-01-29T11:00:00Z", "2026-01-30": "2026-01-29T23:00:00Z",
		"2026-01-30 09:30": "2026-01-30T08:30:00Z", "2026-01-30T09:30:00Z": "2026-01-30T09:30:00Z",
	} {
		at, err := parseMoment(text, now)
		require.NoError(t, err, text)
		assert.Equal(t, wanted, at.UTC().Format(time.RFC3339), text)
	}
	for _, text := range []string{"", "-1h", "d", "yesterday", "2026-13-01"} {
		_, err := parseMoment(text, now)
		assert.Error(t, err, text)
	}
}

// following plays the looks of `events -f` against the records that the masters would give.
type following struct {
	recordTrail
	now time.Time
}

func (f *following) look(after time.Duration, whole bool, records ...domain.Record) (printed string) {
	f.now = f.now.Add(after)
	since := f.since(f.now)
	for _, record := range records {
		if !record.At.Before(since) && f.admit(record) {
			printed += record.ID
		}
	}
	f.looked(since, whole, f.now)
	return printed
}

func TestFollowingMissesNoLateRecordAndRepeatsNone(t *testing.T) {
	t.Parallel()
	start := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	at := func(id string, offset time.Duration) domain.Record {
		return domain.Record{ID: id, At: start.Add(offset)}
	}
	f := &following{recordTrail: recordTrail{seen: map[string]time.Time{}}, now: start}
	unwanted, a, b, c, d, e := at("x", 0), at("a", time.Second), at("b", 30*time.Second), at("c", time.Minute), at("d", 20*time.Minute), at("e", 3*time.Hour)
	f.startAfter(unwanted.Position())

	assert.Equal(t, "b", f.look(time.Minute, true, unwanted, b))
	assert.Equal(t, "a", f.look(time.Second, true, unwanted, a, b))
	// The master that has c is down for long.
	assert.Equal(t, "d", f.look(20*time.Minute, false, unwanted, a, b, d))
	assert.Equal(t, "c", f.look(time.Second, true, unwanted, a, b, c, d)+f.look(time.Second, true, unwanted, a, b, c, d))
	assert.Equal(t, "e", f.look(3*time.Hour, true, unwanted, a, b, c, d, e))
	assert.Empty(t, f.look(time.Second, true, unwanted, a, b, c, d, e))
	assert.Len(t, f.seen, 1, "what no look can find again is forgotten")
	assert.Equal(t, e.At.Add(-lateness), f.since(f.now))
}
