package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

func TestALogGetsALineForEachStepAndNowAndThen(t *testing.T) {
	var log strings.Builder
	bar := (&session{Context: cli.NewContext(&cli.App{ErrWriter: &log}, nil, nil)}).newProgress()
	start := time.Now()
	for second := range 12 {
		bar.updateAt(domain.Progress{Step: "storing", Done: domain.Bytes(second) << 20, Total: 20 << 20}, start.Add(time.Duration(second)*time.Second))
	}
	bar.updateAt(domain.Progress{Step: "stopping", Waiting: "host \x1b[2Ja"}, start.Add(12*time.Second))
	bar.updateAt(domain.Progress{}, start.Add(13*time.Second))
	bar.end()
	assert.Equal(t, "storing: 0%, 0 of 20M\nstoring: 50%, 10M of 20M, 1M/s\nstopping (host \\x1b[2Ja)\n", log.String())
}

func TestTheBarFitsItsTerminal(t *testing.T) {
	half := domain.Progress{Step: "storing", Done: 1 << 20, Total: 2 << 20}
	assert.Equal(t, "[==========          ] 50%, 1M of 2M, 1K/s  storing", progressBar(half, 1024, 80))
	assert.Equal(t, "[====", progressBar(half, 0, 5))
	assert.Equal(t, "[====================] 100%, 3 of 2  x", progressBar(domain.Progress{Step: "x", Done: 3, Total: 2}, 0, 80))
}

func TestVolumesGoByWholeNames(t *testing.T) {
	db := []api.Match{{ID: "id1", Name: "database", Path: "prod/shop/database"}}
	volumes := []api.Volume{
		{AppID: "a", App: "prod/shop", Copy: domain.Copy{Name: "data"}, Users: db},
		{AppID: "a", App: "prod/shop", Copy: domain.Copy{Name: "logs"}, Users: db},
		{AppID: "a", App: "prod/shop", Copy: domain.Copy{Name: "data", Generation: 3}, Spare: true},
		{AppID: "b", App: "test/shop", Copy: domain.Copy{Name: "data"}, Users: []api.Match{{ID: "id2", Name: "cache", Path: "test/shop/cache"}}},
	}
	for name, want := range map[string]string{
		"logs": "prod/shop:logs", "data": "prod/shop:data test/shop:data", "prod/shop:data": "prod/shop:data", "test:data": "test/shop:data",
		"b:data": "test/shop:data", "database:data": "prod/shop:data", "data@3": "prod/shop:data@3", "Cache": "test/shop:data",
		"database": "prod/shop:data prod/shop:logs", "cach": "", "ache": "", "": "", ":data": "",
	} {
		var labels []string
		for _, v := range volumesNamed(name, volumes) {
			labels = append(labels, volumeLabel(v))
		}
		assert.Equal(t, want, strings.Join(labels, " "), name)
	}
}

func TestOnlyAFailedResumeIsWarnedOfAfterASnapshot(t *testing.T) {
	db := api.ServiceStatus{ServiceSummary: api.ServiceSummary{Path: "prod/db"}, Status: []api.Instance{
		{InstanceReport: domain.InstanceReport{Message: "a check fails"}},
		{Index: 1, InstanceReport: domain.InstanceReport{ResumeFailed: true, Message: "its hook failed"}},
	}}
	assert.Equal(t, []string{"the snapshot is good, but prod/db/1 may still be paused: its hook failed"}, unresumedNotes([]api.ServiceStatus{db, {}}))
}

func TestAnUnansweredRequestSaysWhereItsOperationWouldBe(t *testing.T) {
	var s session
	unanswered := s.operate(api.Result{}, domain.Errorf(domain.Uncertain, "no reply"), nil)
	assert.ErrorContains(t, unanswered, "no reply\nIf the operation was queued, it carries on, and is shown by: serviced operation list")
	assert.EqualError(t, s.operate(api.Result{}, domain.Errorf(domain.Unavailable, "no master"), nil), "no master")
}
