package jobs

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

func hourly(t *testing.T, overlap domain.Overlap, missed domain.Missed) (*domain.Schedule, template.Ticks) {
	s := &domain.Schedule{Timetable: domain.Timetable{Schedule: "0 * * * *", TimeZone: "UTC", Overlap: overlap, Missed: missed}, Through: epoch()}
	ticks, err := template.ParseTimetable(s.Timetable)
	require.NoError(t, err)
	return s, ticks
}

const hour = 3600

func TestMissedTicksCountAsOneOrNone(t *testing.T) {
	for missed, want := range map[domain.Missed]time.Time{domain.MissedRun: at(5 * hour).Now, domain.MissedSkip: {}} {
		s, ticks := hourly(t, domain.OverlapSkip, missed)
		assert.Equal(t, at(hour).Now, Tick(s, ticks, nil, at(hour+59)), "one that is a little late is not missed")
		assert.Equal(t, want, Tick(s, ticks, nil, at(5*hour+61)))
		assert.Equal(t, want.IsZero(), s.Note != "")
		for _, now := range []float64{5*hour + 62, 4 * hour} { // a new leader's clock may be behind
			clock := at(now)
			assert.Zero(t, Tick(s, ticks, nil, clock))
			assert.Equal(t, at(6*hour).Now, clock.Recheck)
		}
	}
}

func TestOverlap(t *testing.T) {
	for overlap, want := range map[domain.Overlap]struct{ beside, stops, after bool }{
		domain.OverlapSkip: {}, domain.OverlapWait: {after: true}, domain.OverlapReplace: {stops: true, after: true}, domain.OverlapAllow: {beside: true},
	} {
		s, ticks := hourly(t, overlap, domain.MissedSkip)
		earlier := submitted("earlier", domain.JobSpec{})
		assert.Equal(t, want.beside, !Tick(s, ticks, []*domain.Job{earlier}, at(hour)).IsZero(), overlap)
		assert.Equal(t, want.stops, !Going(earlier), overlap)
		assert.Equal(t, want.after, !Tick(s, ticks, nil, at(hour+600)).IsZero(), overlap)
		assert.Zero(t, Tick(s, ticks, nil, at(hour+601)), overlap)
	}
}

func TestTicksDuringAPauseMakeNoJob(t *testing.T) {
	s, ticks := hourly(t, domain.OverlapSkip, domain.MissedRun)
	SetPaused(s, true, at(1).Now)
	assert.Zero(t, Tick(s, ticks, nil, at(hour)))
	SetPaused(s, false, at(hour+1).Now)
	assert.Zero(t, Tick(s, ticks, nil, at(hour+2)))
	assert.Equal(t, at(2*hour).Now, Tick(s, ticks, nil, at(2*hour)))
}

func TestTheOldestJobsAreSurplus(t *testing.T) {
	var ended []*domain.Job
	for i := range keptJobs + 4 {
		ended = append(ended, &domain.Job{ID: strconv.Itoa(i), EndedAt: at(float64(i)).Now})
	}
	ended[0].ScheduleID, ended[1].ScheduleID, ended[2].ScheduleID, ended[3].ScheduleID = "kept", "kept", "kept", "removed"
	assert.Equal(t, []string{"3", "0"}, Surplus(ended, map[string]int{"kept": 2}, at(hour).Now))
	ended[2].EndedAt = at(100 * hour).Now
	assert.Equal(t, []string{"3", "2"}, Surplus(ended, map[string]int{"kept": 2}, at(hour).Now), "one dated in the future is not the latest")
}

// countingTicks fails a test that goes through a long gap tick by tick.
type countingTicks struct {
	template.Ticks
	t     *testing.T
	calls int
}

func (c *countingTicks) Next(after time.Time) time.Time {
	if c.calls++; c.calls > 100_000 {
		c.t.Fatal("it counts every tick")
	}
	return c.Ticks.Next(after)
}

func TestAScheduleOutlivesAClockThatLeapsAheadAndBack(t *testing.T) {
	const decade = 10 * 365 * 24 * hour
	for schedule, period := range map[string]float64{"@every 1s": 1, "* * * * *": 60, "0 * * * *": hour} {
		s := &domain.Schedule{Timetable: domain.Timetable{Schedule: schedule, TimeZone: "UTC"}, Through: epoch()}
		parsed, err := template.ParseTimetable(s.Timetable)
		require.NoError(t, err)
		ticks := &countingTicks{Ticks: parsed, t: t}
		assert.Equal(t, at(decade).Now, Tick(s, ticks, nil, at(decade)), schedule)
		assert.Zero(t, Tick(s, ticks, nil, at(decade)), schedule)

		back := at(hour)
		assert.Zero(t, Tick(s, ticks, nil, back), schedule)
		assert.Contains(t, s.Note, "a clock")
		assert.Equal(t, at(hour+period).Now, back.Recheck, schedule)
		assert.Equal(t, at(hour+period).Now, Tick(s, ticks, nil, at(hour+period)), schedule)
	}
}

func TestAWaitTimedByAClockThatWasAheadIsOver(t *testing.T) {
	assert.False(t, at(0).waited(at(300).Now, longestBackoff))
	assert.True(t, at(0).waited(at(hour).Now, longestBackoff))
}
