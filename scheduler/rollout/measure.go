package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/scheduler/cards"
	"serviced/scheduler/internal/plan"
)

// standing is how far a slot has come. Of those that hold a service up, the highest is the one to tell of.
type standing int

const (
	done     standing = iota
	withheld          // it keeps its old instance until a promotion
	silent            // its host is
	clearing          // it is healthy or unwanted, and a predecessor has yet to stop
	queued            // it waits for something routine
	coming            // its new instance is not healthy yet
	blocked           // it waits for something that needs an operator
	ailing            // its new instance is in trouble
)

// slot is one index of a service.
type slot struct {
	index    int
	standing standing
	// run is the instance or the hold that is as the revision says, if there is one.
	run     *Run
	updated bool
	healthy bool
	// where names the hosts or the wait that it is held up by, if its run does not say it all.
	where string
}

// tally is a service that should be running, slot by slot.
type tally struct {
	service *domain.Service
	control domain.Control
	path    string
	wanted  int
	slots   []slot
}

// Progress says how far each service that should be running has come.
func Progress(app *dao.App, w *World) []api.Progress {
	var list []api.Progress
	interrupted := interruption(app)
	for _, service := range app.Services {
		control := app.Controls[service.ID]
		if control.Emergency = ""; !control.Enabled(service) { // one that an emergency stopped should be running
			continue
		}
		progress := api.Progress{ServiceID: service.ID, Path: app.Tree.Path(service.ID), Message: "it is paused, and is updated once it is resumed"}
		switch {
		case control.Paused || app.Controls[service.ID].Emergency != "":
		case control.Idle(service):
			progress.Idle, progress.Message = true, ""
		default:
			t := measure(app, service, w)
			progress.Wanted, progress.Message = t.wanted, ""
			progress.Updated, progress.Healthy = t.count(func(s *slot) bool { return s.updated }), t.count(func(s *slot) bool { return s.healthy })
			if worst := t.worst(); worst.standing != done {
				progress.Message = fmt.Sprintf("instance %d %s", worst.index, sentence(worst.describe()))
			} else if watch := service.Update.Watch(); watch > 0 && app.Current().State == api.RolloutRolling && slices.Contains(app.Current().Judged, service.ID) {
				progress.Message = fmt.Sprintf("its instances are healthy, and must stay so for %s", watch)
			}
		}
		if interrupted != "" && progress.Message != "" {
			progress.Message = "it waits, as " + interrupted
		}
		list = append(list, progress)
	}
	return list
}

func measure(app *dao.App, service *domain.Service, w *World) *tally {
	t := &tally{service: service, control: app.Controls[service.ID], path: app.Tree.Path(service.ID)}
	byIndex := map[int][]*Run{}
	for index := range t.control.Indexes(service) {
		byIndex[index] = nil
	}
	runs := w.Runs[service.ID]
	for i := range runs {
		byIndex[runs[i].Index] = append(byIndex[runs[i].Index], &runs[i])
	}
	for _, index := range slices.Sorted(maps.Keys(byIndex)) {
		if t.wants(index, byIndex[index]) {
			t.wanted++
			t.slots = append(t.slots, t.measureSlot(app, index, byIndex[index], w))
		} else if left := lingering(byIndex[index], nil); left != "" {
			t.slots = append(t.slots, slot{index: index, standing: clearing, where: left})
		}
	}
	for index, vacant := 0, t.bareHosts(w); vacant > 0; index++ {
		if _, taken := byIndex[index]; !taken {
			t.slots, t.wanted, vacant = append(t.slots, t.measureSlot(app, index, nil, w)), t.wanted+1, vacant-1
		}
	}
	if service.IsGroup() {
		t.overlookScaling(app, byIndex)
	}
	return t
}

// overlookScaling leaves out what says nothing of a revision, and may never end while jobs come and go: workers that are
// leaving, those that have no host yet, and once one is healthy, those that are starting with no predecessor.
func (t *tally) overlookScaling(app *dao.App, byIndex map[int][]*Run) {
	proven := slices.ContainsFunc(t.slots, func(s slot) bool { return s.healthy })
	t.slots = slices.DeleteFunc(t.slots, func(s slot) bool {
		runs := byIndex[s.index]
		follows := slices.ContainsFunc(runs, func(r *Run) bool { return !t.current(app, r) })
		return !t.control.Has(t.service, s.index) || len(runs) == 0 || (proven && !follows && !s.healthy && s.standing != ailing)
	})
	t.wanted = len(t.slots)
}

func (t *tally) wants(index int, runs []*Run) bool {
	if !t.service.EveryHost {
		return t.control.Has(t.service, index)
	}
	return slices.ContainsFunc(runs, func(r *Run) bool { return r.Order != domain.OrderStop && t.allows(r.Host) })
}

// allows reports whether a host meets the service's constraints and class, and has its address if that is a host's own.
func (t *tally) allows(host *dao.Host) bool {
	own := t.control.Address.HostID
	return plan.Allows(t.service.Constraints, host.Report.Name, host.Labels) && host.Report.CPUClass >= t.service.CPUClass &&
		(own == "" || own == host.ID || !t.service.NeedsAddress())
}

// bareHosts counts those that lack an instance of a service on every host. If it runs nowhere, that is at least one.
func (t *tally) bareHosts(w *World) (count int) {
	if !t.service.EveryHost {
		return 0
	}
	housed := map[string]bool{}
	for _, r := range w.Runs[t.service.ID] {
		housed[r.Host.ID] = housed[r.Host.ID] || r.Order != domain.OrderStop
	}
	for _, host := range w.Hosts {
		open := host.Alive && !host.Cordoned && !host.Removing && host.Report.Leaving == "" && domain.Untolerated(host.Taints, t.service.Tolerations) == ""
		if host.PoolID == t.service.PoolID && open && !housed[host.ID] && t.allows(host) && cards.CouldMeet(host.Report.Cards, t.service.GPU) {
			count++
		}
	}
	return max(count, 1-t.wanted)
}

// current reports whether a run is as the revision says. An edit that is made during a rollout still waits
// for a restart, so a run that the update has reached counts whatever its shape.
func (t *tally) current(app *dao.App, r *Run) bool {
	shape := app.Tree.Shape(t.service.ID, r.Index)
	reached := app.Current().State != api.RolloutStored && !t.control.Updates(r.Assignment, shape)
	addressed := r.Address == "" || r.Address == t.control.Address.IP
	return (r.Shape == shape || reached) && addressed && !t.control.Replaces(r.Assignment) && t.allows(r.Host)
}

// promise ranks the runs that are as the revision says.
func promise(r *Run) int {
	switch {
	case r.healthy():
		return 3
	case r.Order == domain.OrderRun:
		return 2
	default:
		return 1
	}
}

func (t *tally) measureSlot(app *dao.App, index int, runs []*Run, w *World) slot {
	s := slot{index: index}
	var old, unheard *Run
	for _, r := range runs {
		switch {
		case !r.Host.Alive:
			if r.Order == domain.OrderRun || (r.Exclusive && r.Order != domain.OrderHold) {
				unheard = r
			}
		case r.Order == domain.OrderStop, r.Order == domain.OrderRevoked:
		case t.current(app, r):
			if s.run == nil || promise(r) > promise(s.run) {
				s.run = r
			}
		case r.Order == domain.OrderRun:
			old = r
		}
	}
	s.updated, s.healthy = s.run != nil && s.run.Order == domain.OrderRun, s.run != nil && s.run.healthy()
	switch wait := w.wait(t.service.ID, index); {
	case s.healthy:
		if s.where = lingering(runs, func(r *Run) bool { return t.current(app, r) }); s.where != "" {
			s.standing = clearing
		}
	case s.run != nil && troubled(s.run.report()):
		s.standing = ailing
	case s.updated, s.run != nil && s.run.report().State == domain.InstancePulling:
		s.standing = coming
	case unheard != nil:
		s.standing, s.where = silent, "is on host "+unheard.Host.Report.Name+", which is silent"
	case s.run == nil && old != nil && app.Current().State == api.RolloutStored && !t.control.Updates(old.Assignment, app.Tree.Shape(t.service.ID, index)):
		s.standing, s.where = queued, "keeps its old settings until a restart or an apply"
	case s.run == nil && t.withholds(app, index, runs):
		s.standing, s.where = withheld, "is updated once the canaries are promoted"
		if t.control.Halted {
			s.where = "is not updated, as the update has failed"
		}
	case wait == nil:
		s.standing, s.where = queued, "waits for the pool's leader"
	case wait.Routine:
		s.standing, s.where = queued, "waits: "+wait.Reason
	default:
		s.standing, s.where = blocked, "waits: "+wait.Reason
	}
	return s
}

// withholds reports whether a slot has the old shape, and the update may not reach it.
func (t *tally) withholds(app *dao.App, index int, runs []*Run) bool {
	shape := app.Tree.Shape(t.service.ID, index)
	return (t.control.Halted || (t.control.Canary > 0 && index >= t.control.Canary)) &&
		slices.ContainsFunc(runs, func(r *Run) bool { return r.Order != domain.OrderStop && t.control.Updates(r.Assignment, shape) })
}

// lingering tells of a run that is known to be running, and that keep (which may be nil) does not excuse.
func lingering(runs []*Run, keep func(*Run) bool) string {
	for _, r := range runs {
		if r.Order != domain.OrderHold && r.Host.Alive && r.report().State != domain.InstanceStopped && (keep == nil || !keep(r)) {
			return "has yet to stop its old copy on host " + r.Host.Report.Name
		}
	}
	return ""
}

func troubled(report domain.InstanceReport) bool {
	return report.State == domain.InstanceFailed || report.State == domain.InstanceRestarting || report.State == domain.InstanceRefused ||
		report.Health == domain.Unhealthy || report.Restarts > 0
}

func (t *tally) count(test func(*slot) bool) (count int) {
	for i := range t.slots {
		if test(&t.slots[i]) {
			count++
		}
	}
	return count
}

// worst is the first of the slots that stand highest. Only a worker group may have none, and is then done.
func (t *tally) worst() slot {
	if len(t.slots) == 0 {
		return slot{}
	}
	return slices.MaxFunc(t.slots, func(a, b slot) int { return cmp.Compare(a.standing, b.standing) })
}

// describe says what holds a slot up, as the rest of a sentence about it. The instance's own words come apart.
func (s *slot) describe() (what, detail string) {
	if s.where != "" {
		return s.where, ""
	}
	report := s.run.report()
	state := "is " + string(cmp.Or(report.State, domain.InstanceAssigned))
	switch {
	case report.State == domain.InstanceFailed:
		state = "cannot be started"
	case report.Health == domain.Unhealthy:
		state = "is unhealthy"
	case report.State == domain.InstanceStarted:
		state = "is not healthy yet"
	}
	if report.LastExit != nil {
		state += " (" + LastExit(report.LastExit) + ")"
	}
	return "on host " + s.run.Host.Report.Name + " " + state, report.Message
}

// LastExit says how an instance's command last ended.
func LastExit(exit *domain.Exit) string {
	if exit.OutOfMemory {
		return fmt.Sprintf("it ran out of memory, and was killed with exit code %d", exit.Code)
	}
	return fmt.Sprintf("it exited with code %d", exit.Code)
}

func sentence(what, detail string) string {
	if detail == "" {
		return what
	}
	return what + ": " + detail
}
