package chronicle

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
)

// maxSingleHosts is the most hosts of a pool that each get an event of their own when the same befalls them at once.
const maxSingleHosts = 10

// presence is where a host stands, and the Type of the event that tells of its coming to stand there.
type presence string

const (
	hostAdded      presence = "host.added"
	hostJoined     presence = "host.joined"
	hostUp         presence = "host.up"
	hostSilent     presence = "host.silent"
	hostRestarting presence = "host.restarting"
	hostShutDown   presence = "host.shutdown"
	hostGone       presence = "host.gone"
	hostRemoved    presence = "host.removed"
)

func (h *host) presence() presence {
	switch {
	case h.Unregistered:
		return hostAdded
	case h.gone:
		return hostGone
	case h.report.Leaving == domain.LeavingShutdown:
		return hostShutDown
	case h.report.Leaving == domain.LeavingRestart:
		return hostRestarting
	case h.alive:
		return hostUp
	default:
		return hostSilent
	}
}

// words says how much a presence matters, and what is said of one host and of many.
func (p presence) words() (level domain.Level, one, many string) {
	switch p {
	case hostAdded:
		return domain.LevelInfo, "was added, and has yet to register", "were added, and have yet to register"
	case hostJoined:
		return domain.LevelInfo, "has joined", "have joined"
	case hostSilent:
		return domain.LevelError, "is silent; check the machine, its agent and its way to ZooKeeper", "are silent; check their network and their way to ZooKeeper"
	case hostRestarting:
		return domain.LevelInfo, "is restarting its agent, while its instances run on", "are restarting their agents, while their instances run on"
	case hostShutDown:
		return domain.LevelWarning, "has shut down", "have shut down"
	case hostGone:
		return domain.LevelWarning, "was declared gone", "were declared gone"
	case hostRemoved:
		return domain.LevelInfo, "was removed", "were removed"
	default:
		return domain.LevelInfo, "is up", "are up"
	}
}

func (h *host) about() domain.Record {
	return domain.Record{PoolID: h.PoolID, HostID: h.ID, HostName: h.report.Name}
}

func (h *host) became(p presence) domain.Record {
	level, words, _ := p.words()
	return event(h.about(), level, string(p), "host %s %s", h.report.Name, words)
}

func hostEvents(before, after *host) (events []domain.Record) {
	var knownProblems []string
	switch {
	case before == nil && after == nil:
		return nil
	case after == nil:
		return []domain.Record{before.became(hostRemoved)}
	case before == nil && after.Unregistered:
		return []domain.Record{after.became(hostAdded)}
	case before == nil, before.Unregistered && !after.Unregistered:
		events = append(events, after.became(hostJoined))
	default:
		knownProblems = before.report.Problems
		events = cardEvents(before, after)
		// An agent that is back may be heard to report before it is heard to have a session.
		returning := before.presence() == hostRestarting && after.presence() == hostSilent
		if before.presence() != after.presence() && !returning {
			events = append(events, after.became(after.presence()))
		}
	}
	for _, problem := range news(knownProblems, after.report.Problems) {
		events = append(events, event(after.about(), domain.LevelWarning, "host.problem", "host %s: %s", after.report.Name, problem))
	}
	if len(knownProblems) > 0 && len(after.report.Problems) == 0 && after.presence() == hostUp {
		events = append(events, event(after.about(), domain.LevelInfo, "host.recovered", "host %s has no more problems", after.report.Name))
	}
	return events
}

// sumUpHosts makes one event of what befell many of a pool's hosts. Problems stay apart, since each has its own words.
func sumUpHosts(events []domain.Record) (summed []domain.Record) {
	for _, group := range groupBy(events, func(e domain.Record) [2]string { return [2]string{e.PoolID, e.Type} }) {
		first := group[0]
		if len(group) <= maxSingleHosts || first.Type == "host.problem" || first.Type == "host.recovered" || strings.HasPrefix(first.Type, "card.") {
			summed = append(summed, group...)
			continue
		}
		names := make([]string, maxSingleHosts)
		for i := range names {
			names[i] = group[i].HostName
		}
		level, _, words := presence(first.Type).words()
		about := domain.Record{PoolID: first.PoolID, Fields: map[string]string{"count": strconv.Itoa(len(group))}}
		summed = append(summed, event(about, level, first.Type, "%d hosts of pool %s (%s and %d more) %s",
			len(group), first.PoolID, strings.Join(names, ", "), len(group)-len(names), words))
	}
	return summed
}

// addressEvents tells of the virtual IPs that a host has come to hold, or has trouble with.
func (w *world) addressEvents(before, after *host) (events []domain.Record) {
	for _, ip := range sortedKeys(after.report.Network.Held) {
		var was domain.Holding
		if before != nil {
			was = before.report.Network.Held[ip]
		}
		is, about, name := after.report.Network.Held[ip], after.about(), after.report.Name
		about.Fields = map[string]string{"ip": ip}
		if is.Problem != "" && gist(is.Problem) != gist(was.Problem) {
			events = append(events, event(about, domain.LevelWarning, "virtual-ip.problem", "virtual IP %s on host %s: %s", ip, name, is.Problem))
		}
		if !is.Bound || was.Bound {
			continue
		}
		if last := w.lastHolders[ip]; last == "" || last == after.ID {
			events = append(events, event(about, domain.LevelInfo, "virtual-ip.bound", "virtual IP %s is on host %s", ip, name))
		} else {
			events = append(events, event(about, domain.LevelInfo, "virtual-ip.moved", "virtual IP %s has moved to host %s from %s", ip, name, w.describeFormer(last)))
		}
		w.lastHolders[ip] = after.ID
	}
	return events
}

func (w *world) forgetRemovedAddresses() {
	maps.DeleteFunc(w.lastHolders, func(ip, _ string) bool {
		for _, pool := range w.pools {
			if slices.ContainsFunc(pool.VirtualIPs, func(v domain.VirtualIP) bool { return v.IP == ip }) {
				return false
			}
		}
		return true
	})
}

// describeFormer names a host that something has left, with the likely reason.
func (w *world) describeFormer(hostID string) string {
	h := w.hosts[hostID]
	if h == nil {
		return "a host that was removed"
	}
	reason := map[presence]string{hostSilent: ", which is silent", hostGone: ", which is gone", hostShutDown: ", which has shut down"}[h.presence()]
	if h.Draining || h.Removing {
		reason = cmp.Or(reason, ", which is being drained")
	}
	return "host " + h.report.Name + reason
}

// groupBy keeps the order in which keys first come.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, item := range items {
		k := key(item)
		place, known := places[k]
		if !known {
			place, places[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[place] = append(groups[place], item)
	}
	return groups
}
