package template_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

func mustTick(t *testing.T, schedule, zone string) (template.Ticks, *time.Location) {
	t.Helper()
	ticks, err := template.ParseTimetable(domain.Timetable{Schedule: schedule, TimeZone: zone})
	require.NoError(t, err)
	location, err := time.LoadLocation(zone)
	require.NoError(t, err)
	return ticks, location
}

func TestTicksAcrossDaylightSaving(t *testing.T) {
	const layout = "2006-01-02T15:04Z07:00"
	// Each row's first moment is where it starts, and the others are the ticks that follow.
	for _, row := range [][3]string{
		{"Europe/Berlin", "30 2 * * *", "2025-03-29T02:30+01:00 2025-03-30T03:00+02:00 2025-03-31T02:30+02:00"},
		{"Europe/Berlin", "30 2 * * *", "2025-10-25T02:30+02:00 2025-10-26T02:30+02:00 2025-10-27T02:30+01:00"},
		{"Europe/Berlin", "30 2 * * *", "2025-10-26T02:10+01:00 2025-10-27T02:30+01:00"},
		{"Europe/Berlin", "*/30 2,3 * * *", "2025-03-30T00:00+01:00 2025-03-30T03:00+02:00 2025-03-30T03:30+02:00"},
		{"Europe/Berlin", "30 * * * *", "2025-10-26T01:30+02:00 2025-10-26T02:30+02:00 2025-10-26T02:30+01:00 2025-10-26T03:30+01:00"},
		{"Europe/Berlin", "30 0-23 * * *", "2025-03-30T01:30+01:00 2025-03-30T03:30+02:00"},
		{"Europe/Berlin", "@every 1d", "2025-03-29T12:00+01:00 2025-03-30T13:00+02:00"},
		{"Europe/Berlin", "@daily", "2040-12-30T00:00+01:00 2040-12-31T00:00+01:00 2041-01-01T00:00+01:00 2041-01-02T00:00+01:00"},
		{"Europe/Berlin", "0 0 29 2 *", "2096-02-29T00:00+01:00 2104-02-29T00:00+01:00"},
		{"America/New_York", "0 2 * * *", "2025-03-08T02:00-05:00 2025-03-09T03:00-04:00 2025-03-10T02:00-04:00"},
		{"America/New_York", "0 1,2 * * *", "2025-11-02T00:00-04:00 2025-11-02T01:00-04:00 2025-11-02T02:00-05:00"},
		{"Australia/Lord_Howe", "15 2 * * *", "2025-10-04T02:15+10:30 2025-10-05T02:30+11:00 2025-10-06T02:15+11:00"},
		{"Australia/Lord_Howe", "45 1 * * *", "2025-04-05T01:45+11:00 2025-04-06T01:45+11:00 2025-04-07T01:45+10:30"},
		{"Australia/Lord_Howe", "45 * * * *", "2025-04-06T01:45+11:00 2025-04-06T01:45+10:30 2025-04-06T02:45+10:30"},
		{"America/Santiago", "@weekly", "2025-09-01T00:00-04:00 2025-09-07T01:00-03:00 2025-09-14T00:00-03:00"},
		{"America/Santiago", "30 23 * * *", "2025-04-05T12:00-03:00 2025-04-05T23:30-03:00 2025-04-06T23:30-04:00"},
		{"America/Havana", "@daily", "2025-03-08T00:00-05:00 2025-03-09T01:00-04:00 2025-03-10T00:00-04:00"},
		{"America/Havana", "@daily", "2025-11-01T00:00-04:00 2025-11-02T00:00-04:00 2025-11-03T00:00-05:00"},
	} {
		ticks, zone := mustTick(t, row[1], row[0])
		policy, err := template.ParsePolicy(domain.SnapshotPolicy{Schedule: "CRON_TZ=" + row[0] + " " + row[1]})
		require.NoError(t, err)
		moments := strings.Fields(row[2])
		at, err := time.Parse(layout, moments[0])
		require.NoError(t, err)
		for _, want := range moments[1:] {
			assert.Equal(t, ticks.Next(at), policy.Next(at))
			at = ticks.Next(at)
			assert.Equal(t, want, at.In(zone).Format(layout), row)
		}
	}
}

// The model walks a year in quarters of an hour, and asks from each tick, and from every moment near a change.
func TestTicksFollowTheirRuleForAYear(t *testing.T) {
	const step = 15 * time.Minute
	for _, name := range []string{"Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "America/Havana"} {
		named, zone := mustTick(t, "0,45 0-2,23 * * *", name)
		hourly, _ := mustTick(t, "15 * * * *", name)
		reading := func(at time.Time) time.Time {
			_, offset := at.In(zone).Zone()
			return at.Add(time.Duration(offset) * time.Second)
		}
		at := time.Date(2040, 1, 15, 0, 0, 0, 0, time.UTC)
		due := map[template.Ticks]time.Time{}
		for furthest, end := reading(at), at.AddDate(1, 0, 0); at.Before(end); at = at.Add(step) {
			next, fires := at.Add(step), false
			for furthest.Before(reading(next)) {
				furthest = furthest.Add(step)
				fires = fires || (furthest.Minute()%45 == 0 && (furthest.Hour()+1)%24 <= 3)
			}
			nearChange := reading(at.Add(3*time.Hour)).Sub(reading(at.Add(-3*time.Hour))) != 6*time.Hour
			for ticks, want := range map[template.Ticks]bool{named: fires, hourly: reading(next).Minute() == 15} {
				if nearChange || !due[ticks].After(at) {
					due[ticks] = ticks.Next(at)
				}
				if got := due[ticks]; got.Before(next) || got.Equal(next) != want {
					require.FailNow(t, "wrong tick", "%s after %s: %s", name, at.In(zone), got.In(zone))
				}
			}
		}
	}
}

func TestParseTimetableRefuses(t *testing.T) {
	for timetable, want := range map[domain.Timetable]string{
		{}:                           "names no times",
		{Schedule: "CRON_TZ="}:       "is not a schedule",
		{Schedule: "* * * * * *"}:    "5 fields",
		{Schedule: "0 0 30 2 *"}:     "never fires",
		{Schedule: "@every 500ms"}:   "at most once a second",
		{Schedule: "TZ=Mars @daily"}: `Schedule: unknown time zone "Mars"`,

		{Schedule: "@daily", TimeZone: "Mars"}:            `TimeZone: unknown time zone "Mars"`,
		{Schedule: "@daily", TimeZone: "Local"}:           "name the zone",
		{Schedule: "CRON_TZ=UTC @daily", TimeZone: "UTC"}: "keep only one",
	} {
		_, err := template.ParseTimetable(timetable)
		requireOneFault(t, err, want)
	}
}

func TestSundayIsZeroOrSeven(t *testing.T) {
	for days, want := range map[string]string{"7": "Sun Sun Sun", "6-7": "Sat Sun Sat", "1,7": "Sun Mon Sun", "0-7": "Fri Sat Sun"} {
		ticks, err := template.ParseTimetable(domain.Timetable{Schedule: "7 7 * * " + days})
		require.NoError(t, err)
		first := ticks.Next(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC))
		second := ticks.Next(first)
		assert.Equal(t, want, first.Format("Mon ")+second.Format("Mon ")+ticks.Next(second).Format("Mon"), days)
	}
}
