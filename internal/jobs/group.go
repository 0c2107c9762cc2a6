package jobs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"serviced/domain"
)

// Group is a worker group, with the jobs that ask it.
type Group struct {
	domain.WorkerGroup
	Path string
	// Barred says why it may not run, if so.
	Barred string
	// Slots are the indexes of the workers that should run, in order.
	Slots []int
	// Runs are all its assignments, and Waits says why a slot has none.
	Runs  []Run
	Waits func(index int) string
	// Jobs are those that have not ended, in the order of their submission.
	Jobs []*domain.Job
}

// Load is how a group's capacity is used.
type Load struct {
	Workers, Starting int
	Total, Free       int
	// Queued counts the jobs that wait for capacity, and Wanted is what they ask for.
	Queued, Wanted int
}

// offer is a worker that can take shares, and what it has free.
type offer struct {
	domain.Worker
	index, free int
}

func (r Run) worker() domain.Worker {
	return domain.Worker{HostID: r.HostID, Key: r.Key(), Run: r.Report.Registered}
}

func (g *Group) open(index int) bool {
	_, open := slices.BinarySearch(g.Slots, index)
	return open
}

// offers are in the order in which they are filled, so that the highest indexes fall idle first.
func (g *Group) offers() (offers []offer) {
	held := map[domain.Worker]int{}
	for _, job := range g.Jobs {
		for _, share := range job.Shares {
			if share.State == domain.ShareRunning {
				held[share.Worker] += share.Amount
			}
		}
	}
	for _, r := range g.Runs {
		fit := r.Alive && r.Report.Registered > 0 && r.Report.State == domain.InstanceStarted && r.Report.Health != domain.Unhealthy
		if fit && r.Order == domain.OrderRun && !r.Paused && g.open(r.Index) && g.Barred == "" {
			offers = append(offers, offer{Worker: r.worker(), index: r.Index, free: max(g.Capacity-held[r.worker()], 0)})
		}
	}
	slices.SortFunc(offers, func(a, b offer) int {
		return cmp.Or(cmp.Compare(a.index, b.index), cmp.Compare(a.HostID, b.HostID), cmp.Compare(a.Key, b.Key))
	})
	return offers
}

func freeOf(offers []offer) (free int) {
	for _, o := range offers {
		free += o.free
	}
	return free
}

// starting lists the slots that have no worker to take shares.
func (g *Group) starting(offers []offer) []int {
	staffed := map[int]bool{}
	for _, o := range offers {
		staffed[o.index] = true
	}
	return slices.DeleteFunc(slices.Clone(g.Slots), func(index int) bool { return staffed[index] })
}

// Load sums the group up.
func (g *Group) Load() Load {
	offers := g.offers()
	load := Load{Workers: len(offers), Total: len(offers) * g.Capacity, Free: freeOf(offers)}
	if g.Barred == "" {
		load.Starting = len(g.starting(offers))
	}
	for _, job := range g.Jobs {
		if wanted := unplaced(job); wanted > 0 {
			load.Queued, load.Wanted = load.Queued+1, load.Wanted+wanted
		}
	}
	return load
}

// Amount sums a job's shares that are in some state.
func Amount(job *domain.Job, state domain.ShareState) (sum int) {
	for _, share := range job.Shares {
		if share.State == state {
			sum += share.Amount
		}
	}
	return sum
}

func unplaced(job *domain.Job) int {
	switch job.State {
	case domain.JobQueued:
		return job.Amount
	case domain.JobRunning:
		return Amount(job, domain.SharePending)
	default:
		return 0
	}
}

// Advance hands on the shares that were lost, starts the jobs that fit, and scales the group. It returns the workers that must
// be killed for not heeding a stop. Idle is its memory of when each slot was last seen to have work, or to be new.
func (g *Group) Advance(idle map[int]time.Time, clock *Clock) (deaf []domain.Worker) {
	runs := make(map[domain.Worker]Run, len(g.Runs))
	for _, r := range g.Runs {
		runs[domain.Worker{HostID: r.HostID, Key: r.Key()}] = r
	}
	for _, job := range g.Jobs {
		if unplaced(job) > g.Most() {
			Stop(job, domain.JobFailed, fmt.Sprintf("it waits for %d, and %s now offers at most %d", unplaced(job), g.Path, g.Most()), clock.Now)
		}
		deaf = append(deaf, reviewShares(job, runs, clock)...)
	}
	g.scale(idle, clock)
	g.admit(clock)
	for index := range g.busy() {
		delete(idle, index)
	}
	return deaf
}

// admit goes strictly in order, what was lost before what is new, so that nothing large starves.
func (g *Group) admit(clock *Clock) {
	offers := g.offers()
	var ahead *domain.Job
	for _, state := range []domain.JobState{domain.JobRunning, domain.JobQueued} {
		for _, job := range g.Jobs {
			if job.State != state {
				continue
			}
			switch need := due(job, clock); {
			case need == 0:
				job.Message = ""
			case ahead != nil:
				job.Message = fmt.Sprintf("job %s (%s) comes before it in the queue of %s", ahead.ID, ahead.Name, g.Path)
			case need > freeOf(offers):
				job.Message, ahead = g.shortage(need, offers), job
			default:
				place(job, offers, clock)
			}
		}
	}
}

func (g *Group) shortage(need int, offers []offer) string {
	if g.Barred != "" {
		return g.Barred
	}
	why := fmt.Sprintf("it needs %d, and %s has %d free", need, g.Path, freeOf(offers))
	starting := g.starting(offers)
	if len(starting) == 0 {
		return fmt.Sprintf("%s at its Max of %s", why, counted(g.Max, "worker"))
	}
	why += fmt.Sprintf(", with %s starting", counted(len(starting), "worker"))
	for _, index := range starting {
		if hitch := g.hitch(index); hitch != "" {
			return fmt.Sprintf("%s; worker %d: %s", why, index, hitch)
		}
	}
	return why
}

// hitch says what keeps a slot from having a worker, unless that is only time.
func (g *Group) hitch(index int) string {
	at := slices.IndexFunc(g.Runs, func(r Run) bool { return r.Index == index && r.Order == domain.OrderRun })
	if at < 0 {
		return g.Waits(index)
	}
	switch r := g.Runs[at]; {
	case !r.Alive:
		return "host " + r.HostName + " is silent"
	case r.Report.Health == domain.Healthy && r.Report.Registered == 0:
		return strings.TrimSuffix("it runs, and has not registered; "+r.Report.Message, "; ")
	default:
		return r.Report.Message
	}
}

func (g *Group) busy() map[int]bool {
	busy := map[int]bool{}
	for _, job := range g.Jobs {
		for _, share := range job.Shares {
			if share.State == domain.ShareRunning {
				busy[share.Index] = true
			}
		}
	}
	return busy
}

// scale counts a slot as capacity from when it is opened, so that a burst of jobs starts no more workers than it needs.
func (g *Group) scale(idle map[int]time.Time, clock *Clock) {
	// A slot that is closed here is forgotten only at the next look, since this one may not come to be stored.
	maps.DeleteFunc(idle, func(index int, _ time.Time) bool { return !g.open(index) })
	if g.Barred != "" {
		return
	}
	demand := 0
	for _, job := range g.Jobs {
		demand += unplaced(job) + Amount(job, domain.ShareRunning)
	}
	wanted, busy := min((demand+g.Capacity-1)/g.Capacity, g.Max), g.busy()
	g.Slots = slices.Clone(g.Slots)
	for at, index := range slices.Backward(g.Slots) {
		if busy[index] {
			continue
		}
		idle[index] = cmp.Or(idle[index], clock.Now)
		if index >= g.Max || (len(g.Slots) > wanted && clock.waited(idle[index].Add(g.Idle()), g.Idle())) {
			g.Slots = slices.Delete(g.Slots, at, at+1)
		}
	}
	for index := 0; len(g.Slots) < wanted; index++ {
		if at, open := slices.BinarySearch(g.Slots, index); !open {
			g.Slots = slices.Insert(g.Slots, at, index)
		}
	}
}
