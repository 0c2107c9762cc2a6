package jobs

import (
	"cmp"
	"fmt"
	"slices"

	"serviced/domain"
)

// Victims picks the instances that a load test kills now, among all its target's assignments, and records that it has. It kills only under load.
// A test that cannot kill as many as it was asked to fails, rather than pass for a trial that never took place.
func Victims(job *domain.Job, target []Run, clock *Clock) []Run {
	test := job.Load
	if !owesKill(job) || job.State != domain.JobRunning || Amount(job, domain.ShareRunning) == 0 || !clock.reached(job.StartedAt.Add(seconds(test.KillAtSeconds))) {
		return nil
	}
	running := slices.DeleteFunc(slices.Clone(target), func(r Run) bool {
		return !r.Alive || r.Order != domain.OrderRun || r.Report.State != domain.InstanceStarted
	})
	if len(running) < test.Kill {
		Stop(job, domain.JobFailed, fmt.Sprintf("it was to kill %s of %s, which had %d running", counted(test.Kill, "instance"), test.ServicePath, len(running)), clock.Now)
		return nil
	}
	slices.SortFunc(running, func(a, b Run) int { return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.HostID, b.HostID)) })
	victims, indexes := running[:test.Kill], make([]int, test.Kill)
	for i, r := range victims {
		indexes[i] = r.Index
	}
	job.KilledAt = clock.Now
	note(job, clock.Now, domain.LevelWarning, "job.killing", "killing %s of %s", listed("instance", indexes), test.ServicePath)
	return victims
}

func owesKill(job *domain.Job) bool {
	return job.Load != nil && job.Load.Kill > 0 && job.KilledAt.IsZero()
}
