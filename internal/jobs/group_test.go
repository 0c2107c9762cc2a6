package jobs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/internal/tally"
)

// crew is a group of workers of capacity 10.
type crew struct {
	Group
	t     *testing.T
	idle  map[int]time.Time
	sheet tally.Sheet
}

func newCrew(t *testing.T, most int) *crew {
	group := Group{WorkerGroup: domain.WorkerGroup{Capacity: 10, Max: most, IdleSeconds: 60}, Path: "prod/crew", Waits: func(int) string { return "" }}
	return &crew{Group: group, t: t, idle: map[int]time.Time{}}
}

func (c *crew) ask(id string, amount int) *domain.Job {
	job := submitted(id, domain.JobSpec{Kind: domain.JobWork, Amount: amount, DurationSeconds: 30})
	c.Jobs = append(c.Jobs, job)
	return job
}

// staff has a worker register in each slot that lacks one.
func (c *crew) staff() {
	for _, index := range c.starting(c.offers()) {
		c.Runs = append(c.Runs, Run{
			Assignment: &domain.Assignment{Service: "crew", Index: index, OnDisconnect: domain.DisconnectReplace}, HostID: "h", HostName: "a", Alive: true,
			Report: domain.InstanceReport{State: domain.InstanceStarted, Registered: 1},
		})
	}
}

func (c *crew) step(seconds float64) { c.Advance(c.idle, at(seconds)) }

func (c *crew) tell(job *domain.Job, number int, report rpc.ShareReport) (bool, error) {
	report.Share, report.Worker = ShareID(job.ID, number), job.Shares[number-1].Worker
	return TakeReport(job, &c.sheet, report, epoch())
}

func (c *crew) finish(job *domain.Job) {
	for _, share := range job.Shares {
		if share.State == domain.ShareRunning {
			_, err := c.tell(job, share.Number, rpc.ShareReport{Finished: true})
			require.NoError(c.t, err)
		}
	}
}

// held lists a job's running shares as WORKER:FIRST+AMOUNT/SECONDS.
func held(job *domain.Job) string {
	var list []string
	for _, s := range job.Shares {
		if s.State == domain.ShareRunning {
			list = append(list, fmt.Sprintf("%d:%d+%d/%v", s.Index, s.First, s.Amount, s.Seconds))
		}
	}
	return strings.Join(list, " ")
}

func TestAGroupScalesByWhatIsFreeOrStarting(t *testing.T) {
	c := newCrew(t, 4)
	first := c.ask("first", 25)
	c.step(0)
	assert.Equal(t, "it needs 25, and prod/crew has 0 free, with 3 workers starting", first.Message)
	second := c.ask("second", 5)
	c.step(0)
	assert.Equal(t, []int{0, 1, 2}, c.Slots, "what is starting covers both")

	c.staff()
	c.step(1)
	assert.Equal(t, "0:0+10/30 1:10+10/30 2:20+5/30", held(first))
	assert.Equal(t, "2:0+5/30", held(second))

	large, small := c.ask("large", 15), c.ask("small", 1)
	c.step(2)
	c.staff()
	c.step(2)
	assert.Equal(t, Load{Workers: 4, Total: 40, Free: 10, Queued: 2, Wanted: 16}, c.Load())
	assert.Equal(t, "it needs 15, and prod/crew has 10 free at its Max of 4 workers", large.Message)
	assert.Equal(t, "job large (large) comes before it in the queue of prod/crew", small.Message)

	Stop(large, domain.JobStopped, "stopped", at(3).Now)
	c.step(3)
	assert.True(t, SharesOver(large, nil))
	assert.Equal(t, "3:0+1/30", held(small))
}

func TestEachWorkerStopsOnceItHasBeenIdle(t *testing.T) {
	c := newCrew(t, 3)
	short, long := c.ask("short", 20), c.ask("long", 10)
	c.step(0)
	c.staff()
	c.step(0)
	c.finish(short)
	c.step(100)
	assert.Equal(t, domain.JobSucceeded, short.Fate)
	clock := at(159)
	c.Advance(c.idle, clock)
	assert.Equal(t, []int{0, 1, 2}, c.Slots)
	assert.Equal(t, at(160).Now, clock.Recheck)
	c.step(160)
	assert.Equal(t, []int{2}, c.Slots)
	c.finish(long)
	c.step(200)
	c.step(260)
	assert.Empty(t, c.Slots)
	c.step(260)
	assert.Empty(t, c.idle)
}

func TestTheRestOfALostShareGoesToOthers(t *testing.T) {
	for name, lose := range map[string]func(*Run){
		"its command restarted": func(r *Run) { r.Report.Registered, r.Report.State = 0, domain.InstanceRestarting },
		"its host was lost":     func(r *Run) { r.Order, r.Alive = domain.OrderRevoked, false },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCrew(t, 3)
			job, other := c.ask("job", 14), c.ask("other", 12)
			c.step(0)
			c.staff()
			c.step(0)
			c.finish(other)
			_, err := c.tell(job, 1, rpc.ShareReport{Metrics: []domain.Metrics{{Elapsed: 12}}})
			require.NoError(t, err)
			lose(&c.Runs[0])
			c.step(13)
			assert.Equal(t, "1:10+4/30 1:0+6/18 2:6+4/18", held(job))

			_, err = c.tell(job, 1, rpc.ShareReport{Finished: true})
			assert.Equal(t, domain.NotFound, domain.KindOf(err))
			c.finish(job)
			c.step(31)
			assert.Equal(t, domain.JobSucceeded, job.Fate)
			assert.Equal(t, 14, Amount(job, domain.ShareFinished))
		})
	}
}

func TestAFencedWorkerKeepsItsShareUntilItIsGone(t *testing.T) {
	c := newCrew(t, 2)
	job := c.ask("job", 10)
	c.step(0)
	c.staff()
	c.step(0)
	c.Runs[0].Order, c.Runs[0].OnDisconnect, c.Runs[0].Alive = domain.OrderRevoked, domain.DisconnectFence, false
	c.step(1)
	assert.Equal(t, domain.ShareRunning, job.Shares[0].State)
	c.Runs = nil
	c.step(2)
	assert.Equal(t, domain.ShareLost, job.Shares[0].State)
}

func TestWorkThatKillsEveryWorkerFails(t *testing.T) {
	c := newCrew(t, 1)
	job := c.ask("job", 10)
	c.step(0)
	c.staff()
	for range maxLosses + 2 {
		require.True(t, Going(job))
		c.Runs[0].Report.Registered++
		c.step(0)
	}
	assert.Equal(t, domain.JobFailed, job.Fate)
	assert.Contains(t, job.Message, "11 workers in turn were lost")
}

func TestAFailedShareCostsARetry(t *testing.T) {
	c := newCrew(t, 1)
	job := c.ask("job", 10)
	job.Retries = 1
	c.step(0)
	c.staff()
	c.step(0)
	for number, now := range []float64{1, 10} {
		_, err := c.tell(job, number+1, rpc.ShareReport{Finished: true, Error: "no\x1b[31m disk\n"})
		require.NoError(t, err)
		c.step(now)
		assert.Empty(t, held(job))
		c.step(now + 2)
	}
	assert.Equal(t, "worker 0 failed share 2: no [31m disk", job.Message)
}

func TestAWorkerThatIgnoresAStopIsKilled(t *testing.T) {
	c := newCrew(t, 1)
	job := c.ask("job", 10)
	c.step(0)
	c.staff()
	c.step(0)
	Stop(job, domain.JobStopped, "stopped", at(5).Now)
	assert.Empty(t, c.Advance(c.idle, at(34)))
	assert.False(t, SharesOver(job, nil))
	assert.Equal(t, []domain.Worker{job.Shares[0].Worker}, c.Advance(c.idle, at(35)))
	assert.True(t, SharesOver(job, nil))
}

func TestMetricsAreTakenOnceAndJudged(t *testing.T) {
	c := newCrew(t, 1)
	job := c.ask("job", 10)
	job.Thresholds = []string{"requests>=10", "success>90%"}
	c.step(0)
	c.staff()
	c.step(0)
	one := domain.Metrics{Elapsed: 1, Requests: 5, Successes: 4}
	for _, try := range []struct {
		metrics []domain.Metrics
		changes bool
	}{{[]domain.Metrics{one}, true}, {[]domain.Metrics{one}, false}, {[]domain.Metrics{one, one}, true}} {
		changed, err := c.tell(job, 1, rpc.ShareReport{Metrics: try.metrics})
		require.NoError(t, err)
		assert.Equal(t, try.changes, changed)
	}
	_, err := TakeReport(job, &c.sheet, rpc.ShareReport{Share: "job.1", Worker: domain.Worker{HostID: "another", Key: "crew-0-0", Run: 1}, Finished: true}, epoch())
	assert.Equal(t, domain.NotFound, domain.KindOf(err))

	c.finish(job)
	c.step(2)
	End(job, c.sheet.Measurements(), at(2).Now)
	assert.Equal(t, domain.JobFailed, job.State)
	assert.Equal(t, "it did not meet success>90% (measured: 80%)", job.Message)
}

func TestALoadTestKillsOnceOrFails(t *testing.T) {
	target := newCrew(t, 3)
	target.Slots = []int{0, 1, 2}
	target.staff()
	for kill, victims := range map[int]int{2: 2, 4: 0} {
		job := submitted("j", domain.JobSpec{Load: &domain.LoadTest{Kill: kill, KillAtSeconds: 5}})
		start(job, at(1).Now, "")
		job.Shares = []domain.Share{{State: domain.ShareRunning, Amount: 1}}
		assert.Empty(t, Victims(job, target.Runs, at(5)))
		assert.Len(t, Victims(job, target.Runs, at(6)), victims)
		assert.Empty(t, Victims(job, target.Runs, at(7)))
		assert.Equal(t, victims > 0, Going(job))
	}
}

// loadTest starts one of 20 a second for 30 s, on two workers.
func (c *crew) loadTest(test domain.LoadTest) *domain.Job {
	job := c.ask("load", 20)
	job.Kind, job.Load = domain.JobLoad, &test
	c.step(0)
	c.staff()
	c.step(0)
	return job
}

func TestALoadTestKillsNothingOnceItsLoadIsOver(t *testing.T) {
	c := newCrew(t, 2)
	job := c.loadTest(domain.LoadTest{Kill: 1, KillAtSeconds: 5})
	c.finish(job) // while the pool has no leader
	assert.Empty(t, Victims(job, c.Runs, at(40)))
	c.step(40)
	assert.Equal(t, domain.JobFailed, job.Fate)
	assert.Contains(t, job.Message, "it killed nothing")
}

func TestALoadTestRecordsItsShortfall(t *testing.T) {
	const short = "The workers fell short: they sent "
	const less = " of the rate, so the target bore less load than was asked for. "
	for name, try := range map[string]struct {
		// These are of the second share.
		offset   float64
		requests int64
		want     string
	}{
		"whole":   {0.9, 300, ""},
		"late":    {180, 300, short + "100% of the requests, at 14.3%" + less + "The load was spread over 210.0s instead of 30s"},
		"dropped": {0, 150, short + "75% of the requests, at 75%" + less + "They lacked CPU"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCrew(t, 2)
			job := c.loadTest(domain.LoadTest{})
			for i, report := range []rpc.ShareReport{
				{Metrics: []domain.Metrics{{Elapsed: 30, Requests: 300}}},
				{Metrics: []domain.Metrics{{Elapsed: 30, Requests: try.requests}}, Offset: try.offset},
			} {
				_, err := c.tell(job, i+1, report)
				require.NoError(t, err)
			}
			c.finish(job)
			c.step(210)
			EndShares(job, c.sheet.Measurements(), at(210).Now)
			assert.Equal(t, domain.JobSucceeded, job.State)
			assert.Equal(t, try.want == "", Shortfall(job) == "", Shortfall(job))
			assert.Contains(t, Shortfall(job), try.want)
		})
	}
}

func TestALongJobOutlastsAnyNumberOfLossesWhileItMakesHeadway(t *testing.T) {
	c := newCrew(t, 1)
	job := c.ask("job", 10)
	job.DurationSeconds = 3600
	c.step(0)
	c.staff()
	c.step(0)
	for range 2 * maxLosses {
		_, err := c.tell(job, len(job.Shares), rpc.ShareReport{Metrics: []domain.Metrics{{Elapsed: headwaySeconds}}})
		require.NoError(t, err)
		c.Runs[0].Report.Registered++
		c.step(0)
		require.Equal(t, domain.JobRunning, job.State, job.Message)
	}
	assert.Equal(t, "0:0+10/2400", held(job))
}

func TestAPausedGroupHasNoWorkerStarting(t *testing.T) {
	c := newCrew(t, 2)
	c.loadTest(domain.LoadTest{})
	c.Barred = "prod/crew is not running"
	assert.Equal(t, Load{}, c.Load())
}
