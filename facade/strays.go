package facade

import (
	"maps"
	"slices"
	"sync"
	"time"

	"serviced/dao"
)

// strayMemory is many times the pause between the calls of an agent that is out of touch.
const strayMemory = 15 * time.Second

// strays are agents that have this cluster's certificate and keep calling this master, though the cluster does not know them.
type strays struct {
	mu    sync.Mutex
	calls map[string]strayCalls // by host ID
}

type strayCalls struct{ first, last time.Time }

func (s *strays) note(hostID string, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.calls, func(_ string, calls strayCalls) bool { return now.Sub(calls.last).Abs() > strayMemory })
	calls, known := s.calls[hostID]
	if !known {
		calls.first = now
	}
	if calls.last = now; s.calls == nil {
		s.calls = map[string]strayCalls{}
	}
	s.calls[hostID] = calls
}

// calling leaves out those that called only once, as a host does that learns of its removal.
func (s *strays) calling(now time.Time) (hostIDs []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, calls := range s.calls {
		if calls.last.After(calls.first) && now.Sub(calls.last).Abs() <= strayMemory {
			hostIDs = append(hostIDs, id)
		}
	}
	slices.Sort(hostIDs)
	return hostIDs
}

// addStrays tells of instances that run with nobody managing them.
func (p *problems) addStrays(hosts []*dao.Host, calling []string) {
	known := map[string]*dao.Host{}
	for _, host := range hosts {
		known[host.ID] = host
	}
	for _, id := range calling {
		if known[id] == nil {
			p.fail(about("host "+id), "was lost from ZooKeeper's data, and runs its instances unmanaged; start it with --join and a new token, which stops them")
		}
	}
	for _, host := range hosts {
		for _, id := range host.Report.Neighbours {
			if host.Alive && (known[id] == nil || known[id].Gone()) {
				p.warn(aboutHost(host), "its engine has containers of the former host %s, which nobody manages; "+
					"remove them there with `docker rm -f $(docker ps -aq --filter label=serviced.host=%[1]s)`", id)
			}
		}
	}
}
