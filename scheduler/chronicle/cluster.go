package chronicle

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"serviced/dao"
	"serviced/domain"
)

const leaderChanged = "pool.leader"

func masterEvents(before, after map[string]*dao.Master) (events []domain.Record) {
	for _, id := range sortedKeys(after) {
		wasUp := before[id] != nil && before[id].Up
		switch master := after[id]; {
		case master.Up && !wasUp:
			events = append(events, event(domain.Record{}, domain.LevelInfo, "master.up", "master %s is up at %s", master.Name, master.Address))
		case !master.Up && wasUp:
			events = append(events, event(domain.Record{}, domain.LevelError, "master.down",
				"master %s is down; start it, or forget it with `serviced master remove %s`", master.Name, master.ID))
		}
	}
	return events
}

func (w *world) leaderEvents(before map[string]*dao.Pool) (events []domain.Record) {
	maps.DeleteFunc(w.lastLeaders, func(id, _ string) bool { return w.pools[id] == nil })
	for _, id := range sortedKeys(w.pools) {
		leader, last := w.pools[id].Leader, w.lastLeaders[id]
		if leader == "" || before[id] != nil && before[id].Leader == leader {
			continue
		}
		w.lastLeaders[id] = leader
		instead := ""
		if last != "" && last != leader {
			instead = ", in place of " + w.masterName(last)
		}
		events = append(events, event(domain.Record{PoolID: id}, domain.LevelInfo, leaderChanged, "master %s now leads pool %s%s", w.masterName(leader), id, instead))
	}
	return events
}

func (w *world) masterName(id string) string {
	if master := w.masters[id]; master != nil {
		return master.Name
	}
	return id
}

// backlogEvents tells of what has begun to wait for an operator, and of new notes on a pool.
func (w *world) backlogEvents(before map[string]*dao.Pool) (events []domain.Record) {
	for _, id := range sortedKeys(w.pools) {
		was, is := &domain.Backlog{}, w.pools[id].Backlog
		if before[id] != nil {
			was = before[id].Backlog
		}
		if was == is {
			continue
		}
		for _, note := range news(was.Notes, is.Notes) {
			events = append(events, event(domain.Record{PoolID: id}, domain.LevelWarning, "pool.problem", "pool %s: %s", id, note))
		}
		events = append(events, w.gangEvents(id, was, is)...)
		known, current := holdups(was), holdups(is)
		for _, key := range sortedKeys(current) {
			if h := current[key]; known[key] == nil && w.appOf[h.serviceID] != nil && !w.underWay(h.serviceID) {
				events = append(events, h.event(id, w.appOf[h.serviceID]))
			}
		}
	}
	return events
}

// holdup is one reason for which some of a service's instances wait.
type holdup struct {
	serviceID, reason string
	subjects          []string
}

// holdups are keyed by their service and the gist of their reason.
func holdups(backlog *domain.Backlog) map[string]*holdup {
	found := map[string]*holdup{}
	for _, wait := range backlog.Waits {
		if wait.Routine {
			continue
		}
		reason := gist(wait.Reason)
		for _, subject := range wait.Subjects {
			serviceID, _, _ := strings.Cut(subject, "/")
			key := serviceID + " " + reason
			if found[key] == nil {
				found[key] = &holdup{serviceID: serviceID, reason: wait.Reason}
			}
			found[key].subjects = append(found[key].subjects, subject)
		}
	}
	return found
}

func (h *holdup) event(poolID string, a *app) domain.Record {
	about := a.about(h.serviceID)
	about.PoolID = poolID
	who := "instances of " + about.Path + " wait"
	_, digits, _ := strings.Cut(h.subjects[0], "/")
	if index, err := strconv.Atoi(digits); err == nil && len(h.subjects) == 1 {
		about.Index, who = &index, domain.Slot(about.Path, index)+" waits"
	}
	return event(about, domain.LevelWarning, "instance.waiting", "%s: %s", who, h.reason)
}

// gist drops a sentence's figures, such as free memory, which change while its cause does not.
func gist(sentence string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(sentence), func(word string) bool {
		return unicode.IsDigit(rune(word[0])) || len(word) > 1 && word[0] == '(' && unicode.IsDigit(rune(word[1]))
	}), " ")
}

// news is the sentences whose gist was not there before.
func news(before, after []string) []string {
	return slices.DeleteFunc(slices.Clone(after), func(sentence string) bool {
		return slices.ContainsFunc(before, func(old string) bool { return gist(old) == gist(sentence) })
	})
}
