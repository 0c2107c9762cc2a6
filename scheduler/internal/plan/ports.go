package plan

import (
	"cmp"
	"fmt"
	"slices"

	"serviced/domain"
)

// Ports are room like memory: reserving counts the runs that stay, and starting counts all that may still run.

// clash is the first of some ports that one host cannot have beside some others.
func clash(ports, others domain.HostPorts) (domain.HostPort, bool) {
	if ports == "" || others == "" {
		return domain.HostPort{}, false
	}
	taken := others.List()
	for _, port := range ports.List() {
		if slices.ContainsFunc(taken, port.Clashes) {
			return port, true
		}
	}
	return domain.HostPort{}, false
}

func clashes(ports, others domain.HostPorts) bool {
	_, found := clash(ports, others)
	return found
}

// rival is the oldest run on a host that passes a test and has any of some ports.
func (h *host) rival(ports domain.HostPorts, counts func(*run) bool) (oldest *run) {
	if ports == "" {
		return nil
	}
	for r := range h.listeners {
		if (oldest == nil || r.Serial < oldest.Serial) && counts(r) && clashes(ports, r.Ports) {
			oldest = r
		}
	}
	return oldest
}

func staying(r *run) bool { return !r.leaving }

func anyRun(*run) bool { return true }

// rivalNow is the run that keeps a hold from its ports, or is of its Apart group, other than one that is about to go.
func (r *run) rivalNow(without *run) *run {
	there := func(other *run) bool { return other != without && other.Order != domain.OrderHold }
	return cmp.Or(r.host.rival(r.Ports, there), r.service.shunned(r.host, there))
}

// describeClash names one of some ports, and the run that has it.
func describeClash(ports domain.HostPorts, rival *run) string {
	port, _ := clash(ports, rival.Ports)
	name := rival.service.Path
	if name == "" { // it was removed from its application
		name = rival.Service
	}
	return fmt.Sprintf("%s has port %s on %s", domain.Slot(name, rival.Index), port, rival.host.Name)
}

// sidesteps reports whether a run's successor should seek another host, where it can start first, rather than wait for its ports.
func (r *run) sidesteps(successor *domain.Assignment) bool {
	s := r.service
	return r.excludes(successor) && r.mayOverlap(successor) && r.renewing() && s.Together == "" && !s.EveryHost &&
		(s.Order == domain.StartFirst || r.dueUpdate())
}
