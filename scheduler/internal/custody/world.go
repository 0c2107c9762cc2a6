package custody

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
)

// world is the cluster as decisions see it.
type world interface {
	Pool(id string) *dao.Pool
	Host(id string) *dao.Host
	Hosts() []*dao.Host
	UnreadableHosts() []string
	Stock(hostID string) *domain.Stock
	SnapshotTTL() string
}

// standing is whether a place for data can be asked, and if not, whether it will ever answer again.
type standing int

const (
	alive standing = iota
	silent
	gone
	removed
)

func (s standing) lost() bool { return s == gone || s == removed }

func standingOf(w world, hostID string) standing {
	switch host := w.Host(hostID); {
	case host == nil && slices.Contains(w.UnreadableHosts(), hostID):
		return silent
	case host == nil:
		return removed
	case host.Alive:
		return alive
	case host.Gone():
		return gone
	default:
		return silent
	}
}

func hostName(w world, hostID string) string {
	if host := w.Host(hostID); host != nil {
		return cmp.Or(host.Report.Name, hostID)
	}
	return hostID
}

// keeper is the host that works on a copy: its own, or for a shared one the likeliest of its pool.
func keeper(w world, c domain.Copy) (hostID string, s standing) {
	if c.HostID != "" {
		return c.HostID, standingOf(w, c.HostID)
	}
	if w.Pool(c.PoolID) == nil {
		return "", gone // the mount may be there still
	}
	best := -1
	for _, host := range w.Hosts() {
		if host.PoolID == c.PoolID && host.Alive {
			if fitness := mountFitness(w.Stock(host.ID), c.Shared); fitness > best {
				hostID, best = host.ID, fitness
			}
		}
	}
	if hostID == "" {
		return "", silent
	}
	return hostID, alive
}

// mounters has the copies that each live host could have mounted. No assignment shows where a shell runs.
func mounters(w world, volumes map[string]domain.LiveVolume) map[string][]domain.Copy {
	byHost := map[string][]domain.Copy{}
	for _, host := range w.Hosts() {
		for _, v := range volumes {
			if host.Alive && (v.HostID == host.ID || v.HostID == "" && v.PoolID == host.PoolID) {
				byHost[host.ID] = append(byHost[host.ID], v.Copy)
			}
		}
	}
	return byHost
}

// mountFitness puts a host that is known to have a mount before one that has not said, and that before one that cannot use it.
func mountFitness(stock *domain.Stock, mount domain.SharedMount) int {
	switch i := slices.IndexFunc(stock.Disks, func(d domain.Disk) bool { return d.Shared && d.Path == mount.Path }); {
	case i < 0:
		return 1
	case stock.Disks[i].Problem == "":
		return 2
	default:
		return 0
	}
}

// outOfReach says why no host can work on a copy, and what to do.
func outOfReach(w world, c domain.Copy, s standing) error {
	const advice = "restore it with `serviced volume restore`, or give it up with `serviced volume remove`"
	switch name := hostName(w, c.HostID); {
	case c.HostID == "" && s == silent:
		return fmt.Errorf("volume %s is on the shared mount of pool %s, which has no live host", c.Name, c.PoolID)
	case c.HostID == "":
		return fmt.Errorf("volume %s is on the shared mount of pool %s, which was removed; %s", c.Name, c.PoolID, advice)
	case s == silent:
		return fmt.Errorf("volume %s is on host %s, which is silent; %s", c.Name, name, silenceAdvice(name))
	default:
		return fmt.Errorf("volume %s is on host %s, which is gone; %s", c.Name, name, advice)
	}
}

func silenceAdvice(hostName string) string {
	return fmt.Sprintf("bring it back, or if it is lost for good, say so with `serviced host declare-gone %s`", hostName)
}

// stocked reports whether a host has said that a copy exists.
func stocked(w world, appID string, c domain.Copy) bool {
	has := func(hostID string) bool {
		return slices.ContainsFunc(w.Stock(hostID).Copies, func(s domain.StockedCopy) bool {
			return s.App == appID && s.Name == c.Name && s.Generation == c.Generation && s.Shared == (c.HostID == "")
		})
	}
	if c.HostID != "" {
		return has(c.HostID)
	}
	return slices.ContainsFunc(w.Hosts(), func(host *dao.Host) bool { return host.PoolID == c.PoolID && has(host.ID) })
}

func allFilled(volumes map[string]domain.LiveVolume) bool {
	for _, v := range volumes {
		if !v.Filled {
			return false
		}
	}
	return true
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// union is sorted, and shares nothing with its arguments.
func union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// scope is some of an application's volumes, by name. Nil is the whole application.
type scope []string

func (s scope) has(name string) bool { return s == nil || slices.Contains(s, name) }

func (s scope) of(data domain.Data) map[string]domain.LiveVolume {
	volumes := maps.Clone(data.Volumes)
	maps.DeleteFunc(volumes, func(name string, _ domain.LiveVolume) bool { return !s.has(name) })
	return volumes
}
