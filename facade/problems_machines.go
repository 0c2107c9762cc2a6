package facade

import (
	"maps"
	"slices"
	"time"

	"serviced/dao"
	"serviced/internal/checkup"
)

// maxSkew is well above the age of the first reading that is heard of a master.
const maxSkew = time.Minute

// addMachines reports masters' disks, and each clock that differs from most.
func (p *problems) addMachines(store *dao.Store, s *survey) {
	masters, hosts := store.ClockLeads()
	usual := checkup.UsualLead(slices.AppendSeq(slices.Collect(maps.Values(masters)), maps.Values(hosts)))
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

func describeSkew(lead, usual time.Duration) string {
	skew := checkup.Skew(lead, usual)
	if skew.Abs() <= maxSkew {
		return ""
	}
	by := skew.Abs().Round(time.Minute).String()
	if skew > 0 {
		return "its clock is " + by + " ahead of the others'"
	}
	return "its clock is " + by + " behind the others'"
}
