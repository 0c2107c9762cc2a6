package jobs

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"serviced/domain"
)

const (
	// maxLosses ends a job whose work kills each worker that takes it.
	maxLosses = 10
	// headwaySeconds of a share show that its work does not, so that a long job outlasts any number of updates and drains.
	headwaySeconds = 60
	// maxShares keeps a job's record within one request.
	maxShares = 2500
	// stopPatience is how long a worker has to finish a share that was stopped.
	stopPatience = 30 * time.Second
	// leastSeconds is the shortest rest of a share that is worth handing on.
	leastSeconds = 0.001

	shortfallEvent = "job.shortfall"
)

// SharesOver reports whether a job that asks a group may end. Own are the assignments of a load test's workers.
func SharesOver(job *domain.Job, own []Run) bool {
	return job.State == domain.JobStopping && Amount(job, domain.ShareRunning) == 0 && len(own) == 0
}

// EndShares is End for a job that asks a group. It first records how a load test fell short, unless that was stopped or never began.
func EndShares(job *domain.Job, measured *domain.Measurements, now time.Time) {
	if job.Kind == domain.JobLoad && (job.Fate == domain.JobSucceeded || job.Fate == domain.JobFailed && measured != nil) {
		if text := domain.LoadShortfall(job.Amount, job.DurationSeconds, measured, Amount(job, domain.ShareLost) > 0); text != "" {
			note(job, now, domain.LevelWarning, shortfallEvent, "%s", text)
		}
	}
	End(job, measured, now)
}

// Shortfall is what EndShares recorded, if anything. As the last event but one, it is never dropped.
func Shortfall(job *domain.Job) string {
	if at := len(job.Events) - 2; at >= 0 && job.Events[at].Type == shortfallEvent {
		return job.Events[at].Message
	}
	return ""
}

// Abandon fails a job that has lost what it ran in, and with it any workers.
func Abandon(job *domain.Job, why string, now time.Time) {
	Stop(job, domain.JobFailed, why, now)
	for i := range job.Shares {
		if share := &job.Shares[i]; share.State == domain.ShareRunning {
			share.State, share.Error = domain.ShareLost, why
		}
	}
}

// reviewShares returns the workers that have not heeded the job's stop.
func reviewShares(job *domain.Job, runs map[domain.Worker]Run, clock *Clock) (deaf []domain.Worker) {
	enforceDeadline(job, clock)
	for i := range len(job.Shares) {
		share := &job.Shares[i]
		if share.State == domain.ShareRunning {
			if why := loss(share.Worker, runs); why != "" {
				share.State, share.Error = domain.ShareLost, why
			} else if !Going(job) && clock.waited(job.StoppingAt.Add(stopPatience), stopPatience) {
				share.State, share.Error, deaf = domain.ShareLost, fmt.Sprintf("it was killed, as it had not stopped after %s", stopPatience), append(deaf, share.Worker)
			}
		}
		if Going(job) && !share.Handed && (share.State == domain.ShareLost || share.State == domain.ShareFailed) {
			handOn(job, share, clock.Now)
		}
	}
	switch {
	case len(job.Shares) > maxShares:
		Stop(job, domain.JobFailed, fmt.Sprintf("its work has been cut into over %d shares", maxShares), clock.Now)
	case job.State != domain.JobRunning || Amount(job, domain.SharePending)+Amount(job, domain.ShareRunning) > 0:
	case owesKill(job):
		Stop(job, domain.JobFailed, "it killed nothing: its load was over before a leader could", clock.Now)
	default:
		Stop(job, domain.JobSucceeded, "", clock.Now)
	}
	return deaf
}

// loss says why a worker is no more. One that is told to stop may yet finish, and a fenced one runs until the planner lets go of it.
func loss(w domain.Worker, runs map[domain.Worker]Run) string {
	switch r, assigned := runs[domain.Worker{HostID: w.HostID, Key: w.Key}]; {
	case !assigned:
		return "it was stopped, or its host is gone"
	case r.Order == domain.OrderRevoked && r.OnDisconnect == domain.DisconnectReplace:
		return "host " + r.HostName + " was lost"
	case r.Report.Registered == w.Run:
		return ""
	case r.Order == domain.OrderStop:
		return "it was stopped on host " + r.HostName
	default:
		return "it ended on host " + r.HostName
	}
}

// handOn makes a pending share of what is left of one that was lost or failed.
func handOn(job *domain.Job, old *domain.Share, now time.Time) {
	old.Handed = true
	next := domain.Share{
		Number: len(job.Shares) + 1, State: domain.SharePending, First: old.First, Amount: old.Amount,
		Seconds: max(old.Seconds-old.Elapsed, 0), Failures: old.Failures, Losses: old.Losses,
	}
	if old.Seconds > 0 && old.Elapsed >= headwaySeconds {
		next.Losses = 0
	}
	what, then := fmt.Sprintf("worker %d was lost with share %d: %s", old.Index, old.Number, old.Error), "; the rest goes to another"
	if old.State == domain.ShareFailed {
		next.Failures++
		wait := backoff(job, next.Failures)
		what, then = fmt.Sprintf("worker %d failed share %d: %s", old.Index, old.Number, old.Error), fmt.Sprintf("; retry %d of %d follows in %s", next.Failures, job.Retries, wait)
		next.RetryAt = now.Add(wait)
	} else {
		next.Losses++
	}
	spent := old.Seconds > 0 && next.Seconds < leastSeconds
	switch {
	case next.Failures > job.Retries:
		Stop(job, domain.JobFailed, what, now)
		then = ""
	case next.Losses > maxLosses:
		Stop(job, domain.JobFailed, fmt.Sprintf("%d workers in turn were lost with the same work; last, %s", next.Losses, what), now)
		then = ""
	case spent && old.State == domain.ShareLost:
		then = "; nothing was left of it"
	default:
		if spent {
			next.Seconds = old.Seconds // it failed at its very end, so it is done over
		}
		job.Shares = append(job.Shares, next)
	}
	note(job, now, domain.LevelWarning, "share."+string(old.State), "%s%s", what, then)
}

// due is the amount of a job that should be given to workers now.
func due(job *domain.Job, clock *Clock) (amount int) {
	if job.State == domain.JobQueued {
		return job.Amount
	}
	for _, share := range job.Shares {
		if share.State == domain.SharePending && clock.waited(share.RetryAt, longestWait(job)) {
			amount += share.Amount
		}
	}
	return amount
}

// place pours all that is due into the offers, which must have the room, and cuts a share where one is full.
func place(job *domain.Job, offers []offer, clock *Clock) {
	fresh := job.State == domain.JobQueued
	if fresh {
		job.Shares = []domain.Share{{Number: 1, State: domain.SharePending, Amount: job.Amount, Seconds: float64(job.DurationSeconds)}}
	}
	var takers []int
	for i := 0; i < len(job.Shares); i++ {
		share := job.Shares[i]
		if share.State != domain.SharePending || !clock.waited(share.RetryAt, longestWait(job)) {
			continue
		}
		o := &offers[slices.IndexFunc(offers, func(o offer) bool { return o.free > 0 })]
		if rest := share; share.Amount > o.free {
			rest.Number, rest.First, rest.Amount = len(job.Shares)+1, share.First+o.free, share.Amount-o.free
			job.Shares, share.Amount = append(job.Shares, rest), o.free
		}
		share.State, share.Worker, share.Index, share.RetryAt = domain.ShareRunning, o.Worker, o.index, time.Time{}
		share.Offset = max(clock.Now.Sub(cmp.Or(job.StartedAt, clock.Now)).Seconds(), 0)
		job.Shares[i], o.free, takers = share, o.free-share.Amount, append(takers, o.index)
	}
	if takers = slices.Compact(takers); fresh {
		start(job, clock.Now, " on "+counted(len(takers), "worker"))
		return
	}
	job.Message = ""
	note(job, clock.Now, domain.LevelInfo, "share.handed", "%s took over", listed("worker", takers))
}
