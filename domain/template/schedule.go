package template

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a master may have no zone files, and all must read a schedule alike

	"github.com/robfig/cron/v3"

	"serviced/domain"
)

// Ticks says when a schedule fires.
//
// Across a change of the clocks, one that names hours fires once for each time on the wall: a time that is skipped
// fires at the change, and one that is repeated fires the first time. One for every hour follows real time.
type Ticks interface {
	// Next is the first tick after a moment, in UTC.
	Next(after time.Time) time.Time
}

// ParseTimetable reads a timetable's Schedule in its TimeZone. Its error is of kind Invalid.
func ParseTimetable(t domain.Timetable) (Ticks, error) {
	r := new(report)
	ticks := readSchedule(r, top(&document{}), t.Schedule, t.TimeZone)
	return ticks, r.err()
}

// readSchedule reads the keys Schedule and TimeZone of a place. It is nil after a fault.
func readSchedule(r *report, at *place, schedule, timeZone string) Ticks {
	ownZone, times := cutZone(schedule)
	zoneAt := at.field("TimeZone")
	if ownZone != "" {
		if timeZone != "" {
			r.fault(zoneAt, "cannot go with CRON_TZ= in Schedule: keep only one")
			return nil
		}
		zoneAt = at.field("Schedule")
	}
	parsed, timesErr := parseTimes(times)
	if timesErr != nil {
		r.fault(at.field("Schedule"), `%s is not a schedule such as "30 2 * * *", @daily or "@every 6h": %v`, quote(schedule), timesErr)
	}
	zone, zoneErr := loadZone(cmp.Or(ownZone, timeZone))
	if zoneErr != nil {
		r.fault(zoneAt, "%v", zoneErr)
	}
	if timesErr != nil || zoneErr != nil {
		return nil
	}
	if fields, ok := parsed.(*cron.SpecSchedule); ok {
		return calendar{fields: fields, zone: zone}
	}
	return period{parsed}
}

// cutZone takes a leading CRON_TZ=ZONE off a schedule.
func cutZone(schedule string) (zone, times string) {
	words := strings.Fields(schedule)
	if len(words) > 0 {
		if key, name, _ := strings.Cut(words[0], "="); name != "" && (key == "CRON_TZ" || key == "TZ") {
			zone, words = name, words[1:]
		}
	}
	return zone, strings.Join(words, " ")
}

func loadZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "Local") || name == "localtime" {
		return nil, errors.New("masters may differ in their local time, so name the zone")
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("unknown time zone %s: write one such as Europe/Berlin or UTC", quote(name))
	}
	return zone, nil
}

// parseTimes reads a schedule as one of UTC, where the library meets no change of the clocks.
func parseTimes(times string) (cron.Schedule, error) {
	if times == "" { // the library would panic
		return nil, errors.New("it names no times")
	}
	if length, ok := strings.CutPrefix(times, "@every "); ok {
		every, err := parseDuration(length)
		if err != nil || every < time.Second { // the library would round it up
			return nil, errors.New("@every needs a time such as 90s, 6h or 2d, and may fire at most once a second")
		}
		return cron.Every(every), nil
	}
	schedule, err := cron.ParseStandard("CRON_TZ=UTC " + sundayAsZero(times))
	if err != nil {
		return nil, err
	}
	// The library looks five years ahead, and these hold a leap day.
	if schedule.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("it never fires")
	}
	return schedule, nil
}

const cronFields = 5

// sundayAsZero respells the 7 that crontabs may have for Sunday, which the library refuses.
func sundayAsZero(times string) string {
	fields := strings.Fields(times)
	if len(fields) != cronFields {
		return times
	}
	days := strings.Split(fields[cronFields-1], ",")
	for i, day := range days {
		if day == "7" || day == "7-7" {
			days[i] = "0"
		} else if from, ok := strings.CutSuffix(day, "-7"); ok {
			days[i] = from + "-6,0"
		}
	}
	fields[cronFields-1] = strings.Join(days, ",")
	return strings.Join(fields, " ")
}

// overlongStep is a field such as the minutes */90, which does not mean what it seems to.
func overlongStep(times string) string {
	lengths := [cronFields]int{60, 24, 31, 12, 7}
	for i, field := range strings.Fields(times) {
		_, digits, _ := strings.Cut(field, "/")
		if step, err := strconv.Atoi(digits); err == nil && i < cronFields && step > lengths[i] {
			return field
		}
	}
	return ""
}

// period fires a fixed time after the last tick.
type period struct{ every cron.Schedule }

func (p period) Next(after time.Time) time.Time { return p.every.Next(after.UTC()) }

// calendar fires by the clocks of a zone. What such a clock shows is held as that same reading in UTC.
type calendar struct {
	fields *cron.SpecSchedule
	zone   *time.Location
}

func (c calendar) Next(after time.Time) time.Time {
	const allHours = 1<<24 - 1
	if c.fields.Hour&allHours == allHours {
		return c.nextMatch(after.UTC())
	}
	return c.nextReached(after.UTC())
}

// nextMatch is the next moment at which the clock shows one of the times.
func (c calendar) nextMatch(after time.Time) time.Time {
	for s := c.stretchAt(after); ; s = c.stretchAt(s.end) {
		if tick := c.nextReading(after.Add(s.offset)).Add(-s.offset); s.outlasts(tick) {
			return tick
		}
		after = s.end.Add(-time.Nanosecond)
	}
}

// nextReached is the next moment at which the clock reaches or passes one of the times for the first time.
func (c calendar) nextReached(after time.Time) time.Time {
	s := c.stretchAt(after)
	furthest := after.Add(s.offset)
	if !s.start.IsZero() {
		eve := s.start.Add(-time.Nanosecond)
		furthest = later(furthest, eve.Add(c.stretchAt(eve).offset))
	}
	reading := c.nextReading(furthest)
	for {
		if tick := later(reading.Add(-s.offset), after); s.outlasts(tick) {
			return tick
		}
		after, s = s.end, c.stretchAt(s.end)
	}
}

func (c calendar) nextReading(after time.Time) time.Time {
	if next := c.fields.Next(after); !next.IsZero() {
		return next
	}
	return c.fields.Next(after.AddDate(4, 0, 0)) // a leap day can be eight years off
}

// stretch is a time in which a zone keeps one offset. It has no start or no end where that is zero.
type stretch struct {
	start, end time.Time
	offset     time.Duration
}

func (c calendar) stretchAt(moment time.Time) stretch {
	local := moment.In(c.zone)
	_, offset := local.Zone()
	start, end := local.ZoneBounds()
	if !end.IsZero() && !end.After(moment) { // where a rule gives the changes, Go ends a leap year a day early
		end = end.Add(24 * time.Hour)
	}
	return stretch{start: start.UTC(), end: end.UTC(), offset: time.Duration(offset) * time.Second}
}

func (s stretch) outlasts(moment time.Time) bool { return s.end.IsZero() || moment.Before(s.end) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
