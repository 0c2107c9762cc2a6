package custody

import (
	"fmt"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
	"serviced/internal/jobs"
	"serviced/internal/retention"
)

const (
	// reclaimDelay gathers a burst of removals into one reclaim, and reclaimShare keeps slow ones to a part of the time.
	reclaimDelay = 10 * time.Second
	reclaimShare = 10
	manyIndexes  = 64
	// The loop's own operations are tried again after these pauses, which double.
	firstBackoff, lastBackoff = 30 * time.Second, time.Hour
	// forgetDelay lets whoever follows a removed application's last operation hear its outcome.
	forgetDelay = time.Minute
)

// tend does the chores that are due, and says when the next one will be. Snapshots expire by ageTime.
func tend(e *edit, w world, now, ageTime, litteredAt time.Time) (next time.Time) {
	for _, task := range slices.Clone(e.agenda.Queue) {
		if task.Canceled && task.State == domain.OperationQueued {
			e.agenda.End(task.ID, "it was canceled before it began", now.UTC())
		}
	}
	if len(e.agenda.Queue) == 0 || e.agenda.Queue[0].State != domain.OperationRunning {
		lift(&e.data)
	}
	for name, v := range e.data.Volumes {
		if !v.Filled && stocked(w, e.holdings.ID, v.Copy) {
			v.Filled = true
			e.data.Volumes[name] = v
		}
	}
	e.data.Spares = slices.DeleteFunc(e.data.Spares, func(s domain.SpareCopy) bool { return s.Doomed && beyondDeletion(w, s.Copy) })
	named := namedSnapshots(e.agenda)
	for _, s := range slices.Clone(e.catalog.Snapshots) {
		if s.Origin == domain.OriginBackup && len(s.Tags) == 0 && !named[s.ID] {
			e.catalog.Discard(s.Store, s.ID)
		}
	}
	if e.app != nil {
		next = followPolicy(e, retention.WithDefault(e.app.Root().SnapshotPolicy, w.SnapshotTTL()), named, now, ageTime)
	}
	next = sooner(next, drain(e, w, now))
	next = sooner(next, queueReclaim(e, now, litteredAt))
	return sooner(next, forget(e, now))
}

// lift lets all that was stopped for an operation run again.
func lift(data *domain.Data) {
	data.Halted = ""
	for name, v := range data.Volumes {
		v.Locked = ""
		data.Volumes[name] = v
	}
}

func beyondDeletion(w world, c domain.Copy) bool {
	if c.HostID == "" {
		return w.Pool(c.PoolID) == nil
	}
	return standingOf(w, c.HostID) == removed
}

func namedSnapshots(agenda *dao.Agenda) map[string]bool {
	named := map[string]bool{}
	for _, task := range agenda.Queue {
		named[task.Snapshot] = true
	}
	return named
}

func followPolicy(e *edit, given domain.SnapshotPolicy, named map[string]bool, now, ageTime time.Time) time.Time {
	policy, err := template.ParsePolicy(given)
	if err != nil {
		return time.Time{} // it was checked when it was stored, and what it keeps is not for guessing
	}
	if len(e.catalog.Snapshots) == 0 {
		e.catalog.Retention = retention.Record{}
	} else {
		e.catalog.Retention = e.catalog.Retention.Following(given, now)
	}
	grace := retention.Grace{Reprieve: e.catalog.Retention.Reprieve, TakenOver: e.data.TakenOver}
	next := expire(e.catalog, policy, grace, named, ageTime)
	if !next.IsZero() {
		next = now.Add(next.Sub(ageTime))
	}
	return sooner(next, schedule(e, policy.Next, now))
}

// expire discards the snapshots whose time is up, unless a task names them, and says when that of another will be.
func expire(catalog *dao.Catalog, policy template.Policy, grace retention.Grace, named map[string]bool, now time.Time) (next time.Time) {
	snapshots := slices.Clone(catalog.Snapshots)
	for i, term := range retention.Terms(snapshots, policy, grace) {
		switch s := snapshots[i]; {
		case term.Spared || named[s.ID]:
		case term.Due(now):
			catalog.Discard(s.Store, s.ID)
		default:
			next = sooner(next, term.Until)
		}
	}
	return next
}

// schedule queues one snapshot for all the ticks that have passed, and says when the next is. A new schedule counts from now.
func schedule(e *edit, tickAfter func(time.Time) time.Time, now time.Time) time.Time {
	now = now.UTC()
	last := &e.catalog.Scheduled
	switch {
	case tickAfter(now).IsZero():
		*last = time.Time{}
		return time.Time{}
	case last.IsZero(), jobs.Misdated(*last, now):
		*last = now
	case !tickAfter(*last).After(now):
		if *last = tickAfter(*last).UTC(); !tickAfter(*last).After(now) {
			*last = now
		}
		if !slices.ContainsFunc(e.agenda.Queue, func(t dao.Task) bool { return t.Origin == domain.OriginSchedule }) {
			_, _ = e.agenda.Add(domain.Operation{Kind: domain.OperationSnapshot, Origin: domain.OriginSchedule}, now) // a full queue costs this tick
		}
	}
	return tickAfter(*last)
}

// queue adds one of the loop's own operations to an empty queue, or says when it will.
func queue(e *edit, op domain.Operation, notBefore, now time.Time) time.Time {
	if len(e.agenda.Queue) > 0 {
		return time.Time{}
	}
	if last, failures := lastOutcome(e.agenda, op.Kind); failures > 0 && !jobs.Misdated(last.EndedAt, now) {
		if retry := last.EndedAt.Add(doubled(firstBackoff, failures, lastBackoff)); retry.After(notBefore) {
			notBefore = retry
		}
	}
	if now.Before(notBefore) {
		return notBefore
	}
	_, _ = e.agenda.Add(op, now.UTC()) // only a full queue refuses
	return time.Time{}
}

// lastOutcome is the last operation of a kind that has ended, and how many in a row have failed.
func lastOutcome(agenda *dao.Agenda, kind domain.OperationKind) (last domain.Operation, failures int) {
	for _, op := range agenda.Ended {
		if op.Kind == kind {
			if last, failures = op, failures+1; op.State == domain.OperationSucceeded {
				failures = 0
			}
		}
	}
	return last, failures
}

// drain moves a volume, with its companions, off a live host that is being emptied. They take turns, so one that cannot go holds up no other.
func drain(e *edit, w world, now time.Time) time.Time {
	var names []string
	for _, name := range sortedKeys(e.data.Volumes) {
		if state := stateOf(w.Host(e.data.Volumes[name].HostID)); state.alive && state.leaving {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return time.Time{}
	}
	name := names[0]
	if last, failures := lastOutcome(e.agenda, domain.OperationMove); failures > 0 && len(last.Volumes) > 0 {
		name = names[(slices.Index(names, last.Volumes[0])+1)%len(names)]
	}
	why := fmt.Sprintf("host %s is being drained", hostName(w, e.data.Volumes[name].HostID))
	return queue(e, domain.Operation{Kind: domain.OperationMove, Volumes: []string{name}, Description: why}, now, now)
}

// littered names the stores that have something to reclaim.
func littered(catalog *dao.Catalog) (stores []string) {
	for _, store := range union(sortedKeys(catalog.Indexes), sortedKeys(catalog.Discarded)) {
		indexes := len(catalog.Indexes[store])
		unused := !slices.ContainsFunc(catalog.Snapshots, func(s domain.Snapshot) bool { return s.Store == store })
		if len(catalog.Discarded[store]) > 0 || indexes >= manyIndexes || (unused && indexes > 0) {
			stores = append(stores, store)
		}
	}
	return stores
}

func queueReclaim(e *edit, now, litteredAt time.Time) time.Time {
	if litteredAt.IsZero() || len(littered(e.catalog)) == 0 {
		return time.Time{}
	}
	notBefore := litteredAt.Add(reclaimDelay)
	if last, _ := lastOutcome(e.agenda, domain.OperationReclaim); last.Ended() && !jobs.Misdated(last.EndedAt, now) {
		if rested := last.EndedAt.Add(min(reclaimDelay+reclaimShare*last.EndedAt.Sub(last.AskedAt), lastBackoff)); rested.After(notBefore) {
			notBefore = rested
		}
	}
	return queue(e, domain.Operation{Kind: domain.OperationReclaim}, notBefore, now)
}

func forget(e *edit, now time.Time) time.Time {
	if e.app != nil || !e.empty() {
		return time.Time{}
	}
	if ended := e.agenda.Ended; len(ended) > 0 {
		if at := ended[len(ended)-1].EndedAt.Add(forgetDelay); now.Before(at) && !jobs.Misdated(at, now) {
			return at
		}
	}
	e.forget = true
	return time.Time{}
}
