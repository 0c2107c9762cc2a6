package jobs

import (
	"strconv"
	"strings"
	"time"

	"serviced/domain"
	"serviced/internal/clip"
	"serviced/internal/rpc"
	"serviced/internal/tally"
)

const (
	maxShareErrorBytes = 200
	// promptSeconds is how long a share may take to reach its worker and count as on time. It also absorbs small differences of clocks.
	promptSeconds = 1
)

// ShareID names a share to its worker.
func ShareID(jobID string, number int) string { return jobID + "." + strconv.Itoa(number) }

// JobOf is the ID of a share's job.
func JobOf(shareID string) string {
	jobID, _, _ := strings.Cut(shareID, ".")
	return jobID
}

// TakeReport adds a worker's news to its job, and to that job's sheet. News that was taken before changes nothing.
func TakeReport(job *domain.Job, sheet *tally.Sheet, report rpc.ShareReport, now time.Time) (changed bool, err error) {
	number, _ := strconv.Atoi(strings.TrimPrefix(report.Share, JobOf(report.Share)+"."))
	if number < 1 || number > len(job.Shares) || job.Shares[number-1].Worker != report.Worker {
		return false, domain.Errorf(domain.NotFound, "share %q is not this worker's", report.Share)
	}
	share := &job.Shares[number-1]
	switch share.State {
	case domain.ShareRunning:
	case domain.ShareLost:
		return false, domain.Errorf(domain.NotFound, "share %q was taken from this worker", report.Share)
	default:
		return false, nil
	}
	// An outage may have kept the share from its worker, whose Elapsed counts from when it came.
	if share.Reports == 0 && report.Offset > share.Offset+promptSeconds {
		share.Offset, changed = report.Offset, true
	}
	for i, m := range report.Metrics {
		if report.Before+i < share.Reports {
			continue
		}
		from, to := share.Offset+share.Elapsed, share.Offset+max(m.Elapsed, share.Elapsed)
		if m.Elapsed == 0 && share.Elapsed == 0 { // a worker that keeps no time
			from = max(now.Sub(job.StartedAt).Seconds(), 0)
			to = from
		}
		sheet.Add(from, to, m)
		share.Reports, share.Elapsed, changed = report.Before+i+1, max(m.Elapsed, share.Elapsed), true
	}
	switch {
	case !report.Finished:
		return changed, nil
	case !Going(job):
		share.State = domain.ShareStopped
	case report.Error != "":
		share.State = domain.ShareFailed
	default:
		share.State = domain.ShareFinished
	}
	share.Error = clip.Bytes(strings.Join(strings.FieldsFunc(report.Error, unprintable), " "), maxShareErrorBytes)
	return true, nil
}

func unprintable(r rune) bool { return !strconv.IsPrint(r) }
