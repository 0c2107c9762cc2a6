package facade

import (
	"maps"
	"slices"
	"time"

	"serviced/dao"
)

// maxSkew is well above the age of the first reading that is heard of a master.
const maxSkew = time.Minute

// addMachines reports masters' disks, and each clock that differs from most.
func (p *problems) addMachines(store *dao.Store, s *survey) {
	masters, hosts := store.ClockLeads()
	usual := usualLead(slices.AppendSeq(slices.Collect(maps.Values(masters)), maps.Values(hosts)))
	for _, master := range s.masters {
		lead, heard := masters[master.ID]
		if !heard || !master.Up {
			continue
		}
		if skew := describeSkew(lead, usual); skew != "" {
			p.warn(about("master "+master.Name), "%s; schedules and tokens go by it, so set it right, and run NTP there", skew)
		}
		if master.ID == store.Self().ID {
			continue
		}
		if trouble := store.DiskTrouble(master.ID); trouble != "" {
			p.fail(about("master "+master.Name), "%s", trouble)
		}
	}
	// This one may know of no master, if its disk keeps it from using the embedded coordinator.
	if trouble := store.DiskTrouble(store.Self().ID); trouble != "" {
		p.fail(about("master "+store.Self().Name), "%s", trouble)
	}
	for _, host := range s.hosts {
		if lead, heard := hosts[host.ID]; heard && host.Alive {
			if skew := describeSkew(lead, usual); skew != "" {
				p.warn(aboutHost(host), "%s; set it right, and run NTP there", skew)
			}
		}
	}
}

// usualLead is the median. Of two middle ones it is the nearer to this master's clock.
func usualLead(leads []time.Duration) time.Duration {
	slices.Sort(leads)
	low, high := leads[(len(leads)-1)/2], leads[len(leads)/2]
	if low.Abs() < high.Abs() {
		return low
	}
	return high
}

func describeSkew(lead, usual time.Duration) string {
	const century = 100 * 365 * 24 * time.Hour // keeps the difference from overflowing
	skew := min(max(lead, -century), century) - min(max(usual, -century), century)
	if skew.Abs() <= maxSkew {
		return ""
	}
	by := skew.Abs().Round(time.Minute).String()
	if skew > 0 {
		return "its clock is " + by + " ahead of the others'"
	}
	return "its clock is " + by + " behind the others'"
}
