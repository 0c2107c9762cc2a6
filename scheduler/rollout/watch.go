package rollout

import "time"

// runWatch follows a run from when it is first healthy, if its service has WatchSeconds.
type runWatch struct {
	begun bool
	// since is when its unbroken health began, and is zero in a lapse. Restarts is its count at that time.
	since    time.Time
	restarts int
	// lapses counts those that no restart accounts for, and open is set while one still may.
	lapses int
	open   bool
}

// note takes in a run's state, and reports whether that breaks its health.
func (w *runWatch) note(healthy bool, restarts int, now time.Time) (broken bool) {
	if broken = !w.since.IsZero() && (!healthy || restarts > w.restarts); broken {
		w.since, w.open = time.Time{}, true
		w.lapses++
	}
	if w.open && restarts > w.restarts {
		w.open = false
		w.lapses--
	}
	if healthy && w.since.IsZero() {
		w.begun, w.since, w.restarts, w.open = true, now, restarts, false
	}
	return broken
}

// watch decides whether a service is still being watched. Its runs are forgiven only when all have come through,
// or some that fail in turn would keep it rolling for ever.
func (j *judgment) watch(t *tally, c *serviceClock) {
	var latest time.Time
	for _, seen := range c.runs {
		if seen.watch.since.After(latest) {
			latest = seen.watch.since
		}
	}
	period := t.service.Update.Watch()
	c.watched = period > 0 && !latest.IsZero() && !j.reached(latest.Add(period))
	if c.watched || (period > 0 && t.worst().standing > clearing) {
		return
	}
	for id, seen := range c.runs {
		if period == 0 { // an edit may have ended the watch
			seen.watch = runWatch{}
		} else if !seen.watch.since.IsZero() {
			seen.restarts, seen.watch.lapses = seen.watch.restarts, 0
		}
		c.runs[id] = seen
	}
}
