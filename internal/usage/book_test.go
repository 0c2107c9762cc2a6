package usage

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/domain"
	"serviced/domain/api"
)

func noon() time.Time { return time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC) }

func using(millicores int64) domain.Usage {
	return domain.Usage{Millicores: millicores, Memory: domain.Bytes(millicores << 20)}
}

func entry(host, web int64) Entry {
	return Entry{PoolID: "default", Host: using(host), Instances: map[string]Instance{"web-0-1": {ServiceID: "web", Usage: using(web)}}}
}

func TestOldFiguresAreAbsent(t *testing.T) {
	t.Parallel()
	var b Book
	assert.Nil(t, b.Host("a", noon()))
	b.Note("a", entry(500, 0), noon())
	assert.Equal(t, new(using(500)), b.Host("a", noon().Add(ShelfLife)))
	assert.Equal(t, &domain.Usage{}, b.Instance("a", "web-0-1", noon()), "a measured zero is a figure")
	assert.Nil(t, b.Instance("a", "web-0-2", noon()))
	assert.Nil(t, b.Host("a", noon().Add(ShelfLife+1)))
	assert.Nil(t, b.Instance("a", "web-0-1", noon().Add(ShelfLife+1)))
}

func TestSeriesSumOverHostsAndHaveGaps(t *testing.T) {
	t.Parallel()
	var b Book
	tell := func(from, to time.Duration) {
		for at := from; at < to; at += Every {
			b.Note("a", entry(100, 10), noon().Add(at))
			b.Note("b", entry(200, 20), noon().Add(at+time.Second))
		}
	}
	tell(0, 30*time.Second)
	b.Note("a", entry(400, 40), noon().Add(10*time.Minute))
	now := noon().Add(11 * time.Minute)
	points := func(first, second, third int64) []api.Point {
		return []api.Point{{At: noon(), Usage: using(first)}, {At: noon().Add(15 * time.Second), Usage: using(second)}, {At: noon().Add(10 * time.Minute), Usage: using(third)}}
	}
	assert.Equal(t, api.Series{StepSeconds: 15, Points: points(300, 300, 400)}, b.Series(Pool, []string{"default"}, Hour, now),
		"the first host to call is not taken for the whole pool, and a silent one drops out")
	assert.Equal(t, points(30, 30, 40), b.Series(Service, []string{"web", "unknown"}, Hour, now).Points)
	assert.Equal(t, points(300, 300, 400), b.Series(Host, []string{"a", "b"}, Hour, now).Points)
	assert.Equal(t, []api.Point{}, b.Series(Host, []string{"a"}, Hour, now.Add(time.Hour)).Points)
	assert.Len(t, b.Series(Host, []string{"a"}, Day, now.Add(time.Hour)).Points, 2)
}

func TestWhatHasGoneIsForgotten(t *testing.T) {
	t.Parallel()
	var b Book
	const hours = 72
	for minute := range hours * 60 {
		b.Note("stays", Entry{PoolID: "default"}, noon().Add(time.Duration(minute)*time.Minute))
		b.Note("passes-"+strconv.Itoa(minute/60), Entry{PoolID: "default"}, noon().Add(time.Duration(minute)*time.Minute+Every))
	}
	assert.Len(t, b.latest, 2)
	assert.LessOrEqual(t, len(b.pasts), 2+25)
	assert.Len(t, b.pasts[subject{Host, "stays"}][Hour].means, 240)
	assert.Len(t, b.pasts[subject{Host, "stays"}][Day].means, 288)
}

func TestRingAgreesWithKeepingEverything(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		const size = 5
		var r ring
		step, samples := int64(1000), map[int64][]int64{}
		for range rapid.IntRange(1, 40).Draw(t, "samples") {
			step += rapid.Int64Range(0, size+1).Draw(t, "gap")
			millicores := rapid.Int64Range(0, 9000).Draw(t, "millicores")
			r.add(domain.Usage{Millicores: millicores}, step, size)
			samples[step] = append(samples[step], millicores)
		}
		for kept, used := range r.all() {
			require.NotEmpty(t, samples[kept])
			sum := 0.0
			for _, sample := range samples[kept] {
				sum += float64(sample)
			}
			require.InDelta(t, sum/float64(len(samples[kept])), used.Millicores, 0.6)
			delete(samples, kept)
		}
		for lost := range samples {
			require.LessOrEqual(t, lost, step-size)
		}
	})
}

func TestRingSurvivesAClockThatGoesBack(t *testing.T) {
	t.Parallel()
	var r ring
	kept := func() (steps []int64) {
		for step := range r.all() {
			steps = append(steps, step)
		}
		return steps
	}
	r.add(using(1), 100, 5)
	r.add(using(1), 98, 5)
	assert.Equal(t, []int64{100}, kept())
	r.add(using(1), 20, 5)
	assert.Equal(t, []int64{20}, kept())
}

// BenchmarkRound is a master's work for every five seconds of 1,000 hosts with 10,000 instances of 2,000 services.
func BenchmarkRound(b *testing.B) {
	entries := map[string]Entry{}
	for host := range 1000 {
		e := Entry{PoolID: "default", Instances: map[string]Instance{}}
		for i := range 10 {
			e.Instances[strconv.Itoa(i)] = Instance{ServiceID: strconv.Itoa((host*10 + i) % 2000), Usage: using(1)}
		}
		entries[strconv.Itoa(host)] = e
	}
	var book Book
	for now := noon(); b.Loop(); now = now.Add(Every) {
		for id, e := range entries {
			book.Note(id, e, now)
		}
	}
}
