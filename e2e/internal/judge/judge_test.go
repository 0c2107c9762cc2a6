package judge

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func at(second int) time.Time { return time.Unix(int64(1000+second), 0) }

func span(from, to int) Span { return Span{at(from), at(to)} }

func TestUntouched(t *testing.T) {
	events := []Event{{At: at(5), Action: "kill", Service: "db"}, {At: at(6), Action: "die", Service: "web"}}
	assert.Len(t, Untouched(events, "db", nil), 1)
	assert.Len(t, Untouched(events, "db", []Span{span(0, 4), {From: at(6)}}), 1)
	assert.Empty(t, Untouched(events, "db", []Span{span(4, 6)}))
	assert.Empty(t, Untouched(events, "db", []Span{{From: at(4)}}))
	assert.Empty(t, Untouched(events, "cache", nil))
}

func TestWithinCapacity(t *testing.T) {
	did := func(action, host, container string) Event {
		return Event{Action: action, Host: host, Container: container, Service: "web"}
	}
	judge := func(more ...Event) []string {
		return WithinCapacity(append([]Event{did("start", "h1", "a"), did("start", "h1", "b")}, more...), map[string]int64{"web": 5}, 10)
	}
	assert.Empty(t, judge(did("start", "h2", "c"), did("create", "h1", "d")))
	assert.Empty(t, judge(did("die", "h1", "a"), did("start", "h1", "c")))
	assert.Len(t, judge(did("kill", "h1", "a"), did("start", "h1", "c"), did("die", "h1", "a")), 1)
	assert.Len(t, judge(did("die", "h1", "a"), did("die", "h1", "a"), did("start", "h1", "c"), did("start", "h1", "a")), 1)
}

func TestNeverTwice(t *testing.T) {
	lives := []Life{{span(0, 5), "db", 1}, {span(0, 9), "web", 2}, {span(6, 9), "db", 3}}
	assert.Empty(t, NeverTwice(lives, "db"))
	assert.Len(t, NeverTwice(append(lives, Life{span(8, 8), "db", 4}), "db"), 1)
}

func TestNeverRestarted(t *testing.T) {
	lives := []Life{{span(0, 5), "db", 1}, {span(0, 9), "web", 2}, {span(6, 9), "db", 3}}
	assert.Empty(t, NeverRestarted(lives, "db", 2, nil))
	assert.Empty(t, NeverRestarted(lives, "db", 1, []Span{span(5, 7)}))
	assert.Len(t, NeverRestarted(lives, "db", 1, []Span{span(7, 9)}), 1)
}

func TestUncut(t *testing.T) {
	failures := []Failure{{span(3, 6), "reset"}}
	assert.Empty(t, Uncut(failures, []Span{span(5, 9)}))
	assert.Len(t, Uncut(failures, []Span{span(0, 2), span(7, 9)}), 1)
}

func TestOneHolder(t *testing.T) {
	judge := func(counts ...int) []string {
		var sightings []Sighting
		for second, n := range counts {
			sightings = append(sightings, Sighting{at(second), []string{"h1", "h2"}[:n]})
		}
		return OneHolder(sightings, time.Second)
	}
	assert.Empty(t, judge(1, 2, 2, 0, 2, 2, 1))
	assert.Len(t, judge(1, 2, 2, 2, 2, 1, 2, 2, 2), 2)
}

func TestDurable(t *testing.T) {
	sure := func(version int) Call { return Call{Version: version, Acknowledged: true} }
	unsure := func(version int) Call { return Call{Version: version} }
	read := func(parts ...int) Call { return Call{Parts: parts} }
	for name, c := range map[string]struct {
		calls []Call
		want  string
	}{
		"kept":                 {[]Call{read(0, 0), sure(1), read(1, 1)}, ""},
		"never applied":        {[]Call{sure(1), unsure(2), read(1, 1)}, ""},
		"applied late":         {[]Call{unsure(1), sure(2), read(2, 2), read(1, 1)}, ""},
		"lost":                 {[]Call{sure(1), sure(2), read(1, 1)}, "lost a change"},
		"read, and then lost":  {[]Call{sure(1), unsure(2), read(2, 2), read(1, 1)}, "lost a change"},
		"applied twice":        {[]Call{unsure(1), read(1, 1), sure(2), read(1, 1)}, "lost a change"},
		"applied far too late": {[]Call{unsure(1), sure(2), {At: at(0), Parts: []int{2, 2}}, read(1, 1)}, "lost a change"},
		"torn":                 {[]Call{sure(1), unsure(2), read(1, 2)}, "part of a change"},
	} {
		violations := Durable("shop", c.calls)
		if c.want == "" {
			assert.Empty(t, violations, name)
		} else if assert.Len(t, violations, 1, name) {
			assert.Contains(t, violations[0], c.want, name)
		}
	}
}

func TestOneMoment(t *testing.T) {
	saved := Ledger{Least: 10, Most: 20, Sum: "a"}
	assert.Empty(t, OneMoment(saved, 15, "a", true))
	assert.Len(t, OneMoment(saved, 9, "a", true), 1)
	assert.Len(t, OneMoment(saved, 21, "a", true), 1)
	assert.Len(t, OneMoment(saved, 15, "b", true), 1)
	assert.Len(t, OneMoment(saved, 15, "a", false), 1)
}

func TestFlat(t *testing.T) {
	judge := func(ceiling float64, samples ...float64) []string {
		return Flat([]Gauge{{Name: "watches", Samples: samples, Slack: 1, Ceiling: ceiling}})
	}
	assert.Empty(t, judge(0, 1, 4, 8, 9, 9, 9, 10, 30, 10), "it warms up, and has a peak")
	assert.Len(t, judge(0, 1, 2, 3, 4, 5, 6, 7, 8, 9), 1, "it leaks")
	assert.Len(t, Flat([]Gauge{{Samples: []float64{1, 2, 3, 4, 5, 6, 7, 8, 9}, Slack: 2.9}}), 1, "a whole third of the leak counts")
	assert.Empty(t, judge(0, 9, 9, 9, 1, 9, 9, 9, 9, 9), "it had one low sample")
	assert.Empty(t, judge(9, 1, 2, 3, 4, 5, 6, 7, 8, 9), "it fills its room")
	assert.Len(t, judge(8, 1, 2, 3, 4, 5, 6, 7, 8, 9), 1, "it overflows")
	assert.Len(t, judge(0, 1, 1), 1, "too little is known")
}

func TestTable(t *testing.T) {
	table := Table([]Gauge{{Name: "znodes", Samples: []float64{1, 2, 3}, Slack: 5}, {Name: "disk", Samples: []float64{4}, Ceiling: 9}})
	assert.Regexp(t, `znodes +1.0 +1.0/1.0 +2.0/2.0 +3.0/3.0 +3.0 +\+5\n`, table)
	assert.Regexp(t, `disk +4.0 +- +- +4.0/4.0 +4.0 +up to 9\n`, table)
}
