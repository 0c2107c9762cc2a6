package checkup

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"serviced/domain"
)

const (
	// Past riskySkew, logs of different hosts interleave wrongly. Past harmfulSkew, schedules and tokens go wrong.
	riskySkew, harmfulSkew = 2 * time.Second, time.Minute
	// A disk is low below both of these.
	lowShare, lowBytes = 10, 20 << 30
	expiryNotice       = 30 * 24 * time.Hour

	runNTP = "run an NTP client there: `apt install systemd-timesyncd`, then `timedatectl set-ntp true`"
)

func (r *Report) judgeEngines(machines []Machine) {
	var versions []string
	for _, m := range machines {
		e := m.Facts.Engine
		if e == nil {
			continue
		}
		message, hint, _ := strings.Cut(e.Problem, ": ")
		remedy := strings.TrimPrefix(hint+"; on Debian, `apt install docker.io` or `systemctl start docker`", "; ")
		switch {
		case e.Problem != "" && e.Optional:
			r.warn(Engines, m, message+", so only services with no image can run", remedy)
		case e.Problem != "":
			r.fail(Engines, m, message, remedy)
		case e.NoMemoryLimit:
			r.warn(Engines, m, "the engine cannot limit memory, so MemoryLimit does nothing", "add cgroup_enable=memory to the kernel's command line, and reboot")
		default:
			versions = append(versions, e.Version)
		}
	}
	if len(versions) > 0 {
		r.Well(Engines, "Docker %s answers", strings.Join(slices.Compact(slices.Sorted(slices.Values(versions))), " and "))
	}
}

func (r *Report) judgePorts(machines []Machine) {
	tried := 0
	for _, m := range machines {
		tried += m.Facts.Tried
		for _, f := range m.Facts.Unreachable {
			remedy := "let this machine reach that TCP port: check the firewalls and routes between the two"
			if strings.Contains(f.Why, "refused") {
				remedy = "start what should listen there; if it runs, a firewall rejects that TCP port, so open it"
			}
			r.fail(Ports, m, fmt.Sprintf("cannot reach %s at %s: %s", f.What, f.Address, f.Why), remedy)
		}
		for _, f := range m.Facts.Taken {
			r.fail(Ports, m, fmt.Sprintf("cannot listen on %s: %s", f.Address, f.Why), "stop what `ss -tlnp` shows there, or choose another port with "+f.What)
		}
	}
	if tried > 0 {
		r.Well(Ports, "nothing is in the way between members (%d connections tried)", tried)
	}
}

// UsualLead is the median of how far clocks are ahead of the asker's. Of two middle ones it is the nearer to that.
func UsualLead(leads []time.Duration) time.Duration {
	slices.Sort(leads)
	low, high := leads[(len(leads)-1)/2], leads[len(leads)/2]
	if low.Abs() < high.Abs() {
		return low
	}
	return high
}

// Skew is how far one lead is ahead of the usual.
func Skew(lead, usual time.Duration) time.Duration {
	const century = 100 * 365 * 24 * time.Hour // keeps the difference from overflowing
	return min(max(lead, -century), century) - min(max(usual, -century), century)
}

// lead is found as NTP finds it. The doubt is half the time that the call spent on its way.
func (m Machine) lead() (lead, doubt time.Duration) {
	lead = m.Facts.Began.Sub(m.Asked)/2 + m.Facts.Ended.Sub(m.Answered)/2
	return lead, max(m.Answered.Sub(m.Asked)-m.Facts.Ended.Sub(m.Facts.Began), 0) / 2
}

func (r *Report) judgeClocks(machines []Machine) {
	if len(machines) == 0 {
		return
	}
	leads := make([]time.Duration, len(machines))
	for i, m := range machines {
		leads[i], _ = m.lead()
	}
	usual := UsualLead(leads)
	for _, m := range machines {
		lead, doubt := m.lead()
		skew, way := Skew(lead, usual), "ahead of"
		if skew < 0 {
			way = "behind"
		}
		message := fmt.Sprintf("the clock is %s %s the others'", skew.Abs().Round(time.Second), way)
		switch {
		case skew.Abs()-doubt > harmfulSkew:
			r.fail(Clocks, m, message, runNTP)
		case skew.Abs()-doubt > riskySkew:
			r.warn(Clocks, m, message, runNTP)
		case m.Facts.Unsynchronised:
			r.warn(Clocks, m, "nothing keeps the clock right, so it will drift", runNTP)
		}
	}
	if r.Well(Clocks, "they agree within %s", riskySkew); len(machines) == 1 {
		r.Well(Clocks, "the kernel reports no fault, and there is no other clock to compare with")
	}
}

func (r *Report) judgeDisks(machines []Machine) {
	const makeRoom = "make room there or grow the disk; `docker system df` and `serviced volume list` show what takes it"
	var free []domain.Bytes
	for _, m := range machines {
		for _, d := range m.Facts.Disks {
			switch place := d.Use + " " + d.Path; {
			case d.Problem != "":
				r.fail(Disks, m, fmt.Sprintf("cannot use %s: %s", place, d.Problem), "check its mount and its owner, and `dmesg` for faults of the disk")
			case d.Lack != "":
				r.fail(Disks, m, fmt.Sprintf("the disk of %s is out of %s", place, d.Lack), makeRoom)
			case d.Free < d.Size/lowShare && d.Free < lowBytes:
				r.warn(Disks, m, fmt.Sprintf("the disk of %s is over %d%% full", place, 100-100/lowShare), makeRoom)
			default:
				free = append(free, d.Free)
			}
		}
	}
	if len(free) > 0 {
		r.Well(Disks, "each has at least %.1f GiB free", float64(slices.Min(free))/(1<<30))
	}
}

func (r *Report) judgeCertificates(machines []Machine, now time.Time) {
	const (
		renew = "run `serviced zookeeper renew` on a member; for certificates of your own making, issue new ones and restart each server, then each master"
		reach = "let its agent run and reach a master, and it renews by itself; check this machine's date too"
	)
	var ends []time.Time
	for _, m := range machines {
		if term := m.Facts.Certificate; !term.Ends.IsZero() {
			switch ends = append(ends, term.Ends); {
			case !term.Valid(now):
				r.fail(Certificates, m, "the host's certificate is out of date, so it can start nothing new", reach)
			case term.Ends.Sub(now) < term.Life()/3:
				r.warn(Certificates, m, "the host's certificate should have been renewed long since", reach)
			}
		}
		for _, server := range m.Facts.ZooKeeper {
			for _, name := range slices.Sorted(maps.Keys(server.Expiries)) {
				end := server.Expiries[name]
				if ends = append(ends, end); end.Sub(now) < expiryNotice {
					r.Add(Certificates, domain.LevelWarning, "ZooKeeper", fmt.Sprintf("%s ends on %s, after which no daemon can connect", name, end.UTC().Format(time.DateOnly)), renew)
				}
			}
		}
	}
	if len(ends) > 0 {
		first := slices.MinFunc(ends, time.Time.Compare)
		r.Well(Certificates, "none of the daemons' ends before %s", first.UTC().Format(time.DateOnly))
	}
}
