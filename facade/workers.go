package facade

import (
	"context"
	"fmt"
	"hash/fnv"
	"strconv"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/jobs"
	"serviced/internal/rpc"
	"serviced/internal/tally"
)

// sharesPatience is how long a worker's question is held open.
const sharesPatience = 20 * time.Second

// Shares answers once a worker's list has another Tag than it has seen, or after a while.
func (m Members) Shares(ctx context.Context, hostID string, request rpc.SharesRequest) (*rpc.ShareList, error) {
	request.Worker.HostID = hostID
	feed := m.store.Watch(dao.TopicJobs)
	defer feed.Close()
	// Another master may have told it more than this one knows, and a share that is not listed is stopped.
	if err := m.store.SyncCatalog(ctx); err != nil {
		return nil, err
	}
	giveUp := time.After(sharesPatience)
	for {
		feed.Take()
		list, owners := sharesOf(m.store.ActiveJobs(), request.Worker)
		if list.Tag == request.Seen {
			select {
			case <-feed.Wake():
				continue
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-giveUp:
			}
		}
		for i, job := range owners {
			var err error
			if list.Shares[i].Params, err = m.store.Params(job); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
}

// sharesOf lists a worker's shares, without their Params, and the job of each.
func sharesOf(active []*dao.Job, worker domain.Worker) (list *rpc.ShareList, owners []*dao.Job) {
	list, tag := &rpc.ShareList{}, fnv.New64a()
	for _, job := range active {
		for _, share := range job.Shares {
			if share.State != domain.ShareRunning || share.Worker != worker {
				continue
			}
			listed := rpc.ListedShare{Stop: !jobs.Going(&job.Job), ShareOrder: domain.ShareOrder{
				ID: jobs.ShareID(job.ID, share.Number), Job: job.Name, First: share.First, Amount: share.Amount, Total: job.Amount, Seconds: share.Seconds,
			}}
			listed.Offset = now().Sub(job.StartedAt).Seconds()
			fmt.Fprintln(tag, listed.ID, listed.Stop)
			list.Shares, owners = append(list.Shares, listed), append(owners, job)
		}
	}
	list.Tag = strconv.FormatUint(tag.Sum64(), 36)
	return list, owners
}

// ReportShare returns once a worker's report is stored.
func (m Members) ReportShare(ctx context.Context, hostID string, report rpc.ShareReport) error {
	for _, metrics := range report.Metrics {
		if err := tally.Check(metrics); err != nil {
			return err
		}
	}
	report.Worker.HostID = hostID
	select {
	case err := <-m.reports.post(context.WithoutCancel(ctx), report):
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
