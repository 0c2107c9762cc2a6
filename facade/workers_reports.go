package facade

import (
	"cmp"
	"context"
	"sync"
	"time"

	"serviced/dao"
	"serviced/internal/jobs"
	"serviced/internal/rpc"
	"serviced/internal/tally"
)

// reportPause is between two writes for one job, so that the coordinator's load does not grow with the number of its workers.
const reportPause = 200 * time.Millisecond

// reportDesk stores the reports that come for one job at about the same time in one write.
type reportDesk struct {
	store *dao.Store

	mu sync.Mutex
	// waiting has an entry for each job that has a goroutine at work.
	waiting map[string][]postedReport
}

type postedReport struct {
	rpc.ShareReport
	stored chan error
}

func newReportDesk(store *dao.Store) *reportDesk {
	return &reportDesk{store: store, waiting: map[string][]postedReport{}}
}

// post gives a channel that yields once, when the report has been stored or refused.
func (d *reportDesk) post(ctx context.Context, report rpc.ShareReport) <-chan error {
	jobID, posted := jobs.JobOf(report.Share), postedReport{ShareReport: report, stored: make(chan error, 1)}
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, atWork := d.waiting[jobID]; !atWork {
		go d.work(ctx, jobID)
	}
	d.waiting[jobID] = append(d.waiting[jobID], posted)
	return posted.stored
}

func (d *reportDesk) work(ctx context.Context, jobID string) {
	for batch := d.take(jobID); len(batch) > 0; batch = d.take(jobID) {
		refusals := make([]error, len(batch))
		err := d.store.UpdateTally(ctx, jobID, func(job *dao.Job, sheet *tally.Sheet) (changed bool) {
			job = cmp.Or(job, &dao.Job{})
			for i, posted := range batch {
				var taken bool
				taken, refusals[i] = jobs.TakeReport(&job.Job, sheet, posted.ShareReport, now())
				changed = changed || taken
			}
			return changed
		})
		for i, posted := range batch {
			posted.stored <- cmp.Or(err, refusals[i])
		}
		time.Sleep(reportPause)
	}
}

// take ends the job's entry if there is nothing to take.
func (d *reportDesk) take(jobID string) []postedReport {
	d.mu.Lock()
	defer d.mu.Unlock()
	batch := d.waiting[jobID]
	if d.waiting[jobID] = nil; len(batch) == 0 {
		delete(d.waiting, jobID)
	}
	return batch
}
