package vip

import (
	"fmt"
	"time"

	"serviced/domain"
)

const (
	// lifetime is how long the kernel keeps an address that nobody renews.
	lifetime   = 3 * time.Second
	renewEvery = 500 * time.Millisecond
	// freshFor is how long a confirmation entitles a host to insist on an address.
	freshFor = 2 * time.Second

	announceEvery = time.Second
	// A burst of announcements or probes is burstSize packets, burstGap apart.
	burstSize = 3
	burstGap  = 100 * time.Millisecond
	defendGap = 250 * time.Millisecond
	// checkEvery is how often a holder probes, since a machine that merely has the address too says nothing unasked.
	checkEvery = 2 * time.Second
	// rivalPatience outlasts the address on a last holder that is frozen.
	rivalPatience = 5 * time.Second

	retryPause = 500 * time.Millisecond
	// A host that let go waits for yieldPause of silence, and up to maxJitter more, before it probes.
	yieldPause = 2 * time.Second
	maxJitter  = time.Second
)

// address is the state of one virtual IP on this host. Its methods do no I/O and read no clock.
type address struct {
	claim domain.Claim
	bound bool
	// entitled is set once the host has held the address in its own right, so that a confirmation is enough to take it back.
	entitled bool
	// yielded is set from when it lets go for another machine until it is bound again.
	yielded bool

	renewed, announced, probed time.Time
	announcements, probes      int       // sent in this burst
	probeAfter, bindAfter      time.Time // pauses after an answer, and after a failure

	rival                 string // the MAC of the machine that last answered for it
	rivalSince, rivalLast time.Time
	challenged            bool // the rival has spoken since the last announcement

	fault domain.Holding // why it is not bound, other than a rival
}

// facts are what an address's next step depends on.
type facts struct {
	now time.Time
	// confirmed is when the last successful confirmation of the claim was sent.
	confirmed time.Time
	// obstacle has a Problem if the host cannot have the address now.
	obstacle domain.Holding
	// rival is the MAC of another machine that has just used the address.
	rival  string
	jitter time.Duration
}

func (f facts) fresh() bool { return f.now.Sub(f.confirmed) < freshFor }

// actions are carried out in the order of their fields. Binding an address that is bound renews it.
type actions struct{ unbind, bind, announce, probe bool }

// adopted is an address that an earlier process left bound.
func adopted(claim domain.Claim, now time.Time) address {
	return address{claim: claim, bound: true, entitled: true, renewed: now.Add(-renewEvery), announcements: burstSize}
}

func (a *address) step(f facts) actions {
	if f.obstacle.Problem != "" {
		was := a.bound
		a.bound, a.probes, a.rival, a.fault = false, 0, "", f.obstacle
		return actions{unbind: was}
	}
	if f.rival != "" {
		if a.rival == "" {
			a.rivalSince = f.now
		}
		a.rival, a.rivalLast, a.challenged = f.rival, f.now, true
	}
	if a.bound {
		return a.hold(f)
	}
	return a.seek(f)
}

func (a *address) hold(f facts) actions {
	if f.now.Sub(a.renewed) >= lifetime {
		// The process was frozen, and the address may have moved meanwhile.
		a.bound = false
		return actions{unbind: true}
	}
	insists := f.fresh() && a.claim.Manner != domain.StandBy
	if f.rival != "" && !insists {
		a.bound, a.yielded, a.probeAfter = false, true, f.now.Add(yieldPause+f.jitter)
		return actions{unbind: true}
	}
	a.entitled = a.claim.Manner != domain.StandBy
	if f.now.Sub(a.rivalLast) > rivalPatience {
		a.rival = ""
	}

	gap := announceEvery
	if a.announcements < burstSize {
		gap = burstGap
	} else if a.challenged {
		gap = defendGap
	}
	do := actions{
		bind:     f.now.Sub(a.renewed) >= renewEvery,
		announce: f.now.Sub(a.announced) >= gap,
		probe:    insists && f.now.Sub(a.probed) >= checkEvery,
	}
	if do.bind {
		a.renewed = f.now
	}
	if do.announce {
		a.announced, a.announcements, a.challenged = f.now, min(a.announcements+1, burstSize), false
	}
	if do.probe {
		a.probed = f.now
	}
	return do
}

func (a *address) seek(f facts) actions {
	if f.now.Before(a.bindAfter) {
		return actions{}
	}
	if f.fresh() && a.skipsProbe() {
		return a.take(f.now)
	}
	if f.rival != "" {
		pause := retryPause
		if a.yielded {
			pause = yieldPause + f.jitter
		}
		a.probes, a.probeAfter, a.fault = 0, f.now.Add(pause), domain.Holding{}
	}
	since := f.now.Sub(a.probed)
	if f.now.Before(a.probeAfter) || since < burstGap {
		return actions{}
	}
	if since > retryPause {
		a.probes = 0 // the process was frozen, so the silence proves nothing
	}
	if a.probes == burstSize {
		return a.take(f.now)
	}
	a.probes, a.probed = a.probes+1, f.now
	return actions{probe: true}
}

func (a *address) skipsProbe() bool {
	return a.claim.Manner == domain.TakeOver || (a.entitled && a.claim.Manner != domain.StandBy)
}

func (a *address) take(now time.Time) actions {
	*a = address{
		claim: a.claim, bound: true, entitled: a.claim.Manner != domain.StandBy,
		renewed: now, announced: now, announcements: 1, probed: now,
	}
	return actions{bind: true, announce: true}
}

// failed takes note that the kernel refused to bind or to probe.
func (a *address) failed(now time.Time, err error) {
	a.bound, a.probes, a.bindAfter, a.fault = false, 0, now.Add(retryPause), domain.Holding{Problem: err.Error()}
}

func (a *address) holding() domain.Holding {
	answers := fmt.Sprintf("another machine (MAC %s) answers for %s on %s", a.rival, a.claim.IP, a.claim.BindInterface)
	switch {
	case a.bound && a.rival != "" && a.rivalLast.Sub(a.rivalSince) >= rivalPatience:
		return domain.Holding{Bound: true, Taken: true, Problem: answers + " as well; take the address off that machine"}
	case a.bound:
		return domain.Holding{Bound: true}
	case a.fault.Problem != "" || a.rival == "" || a.claim.Manner == domain.StandBy:
		return a.fault
	case a.skipsProbe() && !a.yielded && a.rivalLast.Sub(a.rivalSince) < freshFor:
		return domain.Holding{} // the confirmation is most likely on its way
	case a.skipsProbe():
		return domain.Holding{Problem: answers + ", and ZooKeeper has yet to confirm that it belongs on this host"}
	default:
		return domain.Holding{Taken: true, Problem: answers + "; take the address off that machine, or choose another"}
	}
}
