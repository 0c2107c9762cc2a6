package template_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

// Each of these starts a job's file, which goes on with more keys.
const (
	tasksJob = "{Name: a, Command: b, "
	workJob  = "{Name: a, Group: g, Amount: 1, "
	loadJob  = "{LoadTest: {Service: web, Rate: 10, Duration: 10, "
)

func parseJob(text string) (*domain.JobFile, []string, error) {
	return template.ParseJob("job.yaml", []byte(text+strings.Repeat("}", strings.Count(text, "{")-strings.Count(text, "}"))))
}

func mustParseJob(t *testing.T, text string) *domain.JobFile {
	t.Helper()
	job, warnings, err := parseJob(text)
	require.NoError(t, err)
	require.Empty(t, warnings)
	return job
}

func TestTasksJob(t *testing.T) {
	job := mustParseJob(t, "name: resize\ncommand: 'do {{.InstanceID}} of {{.Instances}}'\nAPP: shop\ncount: 1500\nRetries: 2\nDeadline: 1.5d\n"+
		"Schedule: CRON_TZ=Europe/Berlin  30 2 * * *\nOverlap: Wait")
	assert.Equal(t, domain.JobSpec{
		Name: "resize", Kind: domain.JobTasks, Count: 1500, Parallelism: 1000, Retries: 2, BackoffSeconds: 2, DeadlineSeconds: 36 * 3600,
	}, job.JobSpec)
	assert.Equal(t, "shop", job.App)
	assert.Equal(t, domain.Timetable{Schedule: "30 2 * * *", TimeZone: "Europe/Berlin", Overlap: "wait", Missed: "run", Keep: 10}, job.Timetable)

	s := template.JobService(job, "default", time.Now())
	s.ID = "j"
	spec, err := template.NewTree([]domain.Service{*s}).Spec("j", 7)
	require.NoError(t, err)
	assert.Equal(t, "do 7 of 1500", spec.Command)
	assert.True(t, spec.Once)
	assert.Equal(t, 1000, s.Update.BatchSize)

	assert.Equal(t, 1500, mustParseJob(t, tasksJob+"Count: 1500, Gang: {}").Parallelism)
	plain := mustParseJob(t, tasksJob)
	assert.Equal(t, []int{1, 1}, []int{plain.Count, plain.Parallelism})
	assert.Zero(t, plain.Timetable)
}

func TestWorkJobKeepsItsParams(t *testing.T) {
	job := mustParseJob(t, workJob+"Duration: 2m, Thresholds: p99 < 1s, Params: {id: 12345678901234567891, mode: 0644, of: [0.50, null, True, '1']}")
	assert.Equal(t, domain.JobSpec{
		Name: "a", Kind: domain.JobWork, Group: "g", Amount: 1, DurationSeconds: 120, BackoffSeconds: 2, Thresholds: []string{"p99 < 1s"},
	}, job.JobSpec)
	assert.Contains(t, string(job.Params), `"id":12345678901234567891,"mode":"0644","of":[0.50,null,true,"1"]`)
	assert.Nil(t, template.JobService(job, "default", time.Now()))
}

func TestLoadTestIsTheSameWithOrWithoutAFile(t *testing.T) {
	want, err := template.LoadJob(domain.LoadTest{Service: "web", Kill: 1}, domain.LoadRequest{Method: "post", Headers: []string{"A:b", "C: 1"}}, 10, 10, nil)
	require.NoError(t, err)
	assert.Equal(t, domain.JobSpec{
		Name: "loadtest", Kind: domain.JobLoad, Amount: 10, DurationSeconds: 10, BackoffSeconds: 2,
		Load: &domain.LoadTest{Service: "web", Capacity: 1000, MaxWorkers: 10, Kill: 1, KillAtSeconds: 5},
	}, want.JobSpec)
	var request domain.LoadRequest
	require.NoError(t, json.Unmarshal(want.Params, &request))
	assert.Equal(t, domain.LoadRequest{Method: "POST", Path: "/", Headers: []string{"A: b", "C: 1"}, TimeoutSeconds: 30}, request)
	for _, headers := range []string{"['A: b', 'C: 1']", "[A: b, C: 1]", "{A: b, C: 1}"} {
		assert.Equal(t, want, mustParseJob(t, loadJob+"Kill: 1, Method: POST, Headers: "+headers))
	}
	_, err = template.LoadJob(domain.LoadTest{}, domain.LoadRequest{}, 0, -1, []string{"fast"})
	assert.Len(t, faultsOf(t, err), 4)
}

func TestParseJobRefuses(t *testing.T) {
	const export = "Endpoints: [{Name: e, Purpose: export, Application: e, PortNumber: 80, "
	for text, want := range map[string]string{
		"{Command: b":                     "Name: is required",
		"{Name: a":                        "Command: is required",
		"{Name: a, Command: ''":           "Command: is required",
		"{Name: a, Services: [{Name: b}]": "this is a template",
		"Name: a\nSchedule: @daily":       "job.yaml:2: not valid YAML: put text that starts with @ or * in quotes",
		"Name: a\nSchedule: */5 * * * *":  "put text that starts with @ or * in quotes",

		tasksJob + "Services: [{Name: c}]":                   "Services: cannot be in a job",
		tasksJob + "Instances: 2":                            "write Count",
		tasksJob + "EveryHost: true":                         "EveryHost: cannot be in a job",
		tasksJob + "Workers: {Capacity: 1}":                  "Workers: cannot be in a job",
		tasksJob + "Colocate: c":                             "Colocate: cannot be in a job",
		tasksJob + export + "VHostList: [{Name: a}]}]":       "VHostList: cannot be in a job",
		tasksJob + export + "AddressConfig: {Port: 1}}]":     "AddressConfig: cannot be in a job",
		tasksJob + "Count: 0":                                "Count: must be from 1 to 100000",
		tasksJob + "Count: many":                             "Count: must be a whole number",
		tasksJob + "Parallelism: 0":                          "Parallelism: must be from 1",
		tasksJob + "Count: 6000, Gang: {}":                   "Parallelism: is required",
		tasksJob + "Count: 9, Parallelism: 2, Gang: {Min: 3": "Gang.Min: is 3",
		tasksJob + "Gang: {}, BestEffort: true":              "BestEffort: cannot be in the gang",
		tasksJob + "Retries: 1, Backoff: 2h":                 "Backoff: must be from 1s to 1h, not 2h",
		tasksJob + "Deadline: soon":                          "Deadline: must be a time such as",
		tasksJob + "Deadline: 1500ms":                        "Deadline: must be whole seconds",
		tasksJob + "Duration: 1m":                            "Duration: is for a job with a Group",
		tasksJob + "cron: '@daily'":                          "cron: is no key of a job: write Schedule",
		tasksJob + "Shedule: '@daily'":                       "Shedule: is no key of a job",
		tasksJob + "schedule: null":                          "Schedule: is empty",
		tasksJob + "Schedule: ''":                            "names no times",
		tasksJob + "Schedule: '@daily', Overlap: forbid":     "Overlap: must be skip, wait, replace or allow",
		tasksJob + "Schedule: '@daily', Keep: 0":             "Keep: must be from 1 to 100",
		tasksJob + "ImageID: " + domain.BuiltinImage:         "is reserved",

		"{Name: a, Group: g":                              "Amount: is required",
		workJob + "Command: b":                            "Command: cannot go with Group",
		workJob + "Duration: 1m, Deadline: 60":            "Deadline: counts from the submission",
		workJob + "Thresholds: [p99<1]":                   "Thresholds[0]: the threshold",
		workJob + "Params: " + strings.Repeat("x", 1<<16): "Params: are 65538 bytes",

		loadJob + "}, Thresholds: [p99<1s]":             "Thresholds: belongs below LoadTest",
		loadJob + "Capacity: 3, MaxWorkers: 3":          "LoadTest.Rate: 10 is above the 9",
		loadJob + "Kill: 1, KillAt: 10s":                "LoadTest.KillAt: must be at least 1s, and less than the Duration of 10s",
		loadJob + "KillAt: 5s":                          "LoadTest.KillAt: needs Kill",
		loadJob + "Method: GET IT":                      "LoadTest.Method: must be a method",
		loadJob + "Path: health":                        "LoadTest.Path: must start with /",
		loadJob + "Path: /a b":                          "LoadTest.Path: is not a valid path",
		loadJob + "Headers: Bearer hunter2":             "LoadTest.Headers[0]: must be a line",
		loadJob + `Headers: {A: "hunter2\r\nB: c"}`:     "must be one line",
		loadJob + "Headers: {Content-Length: 1}":        "cannot be set",
		loadJob + "Timeout: 0":                          "LoadTest.Timeout: must be from 1ms",
		loadJob + "Body: " + strings.Repeat("x", 50000): "LoadTest.Body: is too long",
	} {
		t.Run(want, func(t *testing.T) {
			_, _, err := parseJob(text)
			requireOneFault(t, err, want)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestParseJobWarns(t *testing.T) {
	for text, want := range map[string]string{
		tasksJob + "Paralelism: 2":                                 "did you mean Parallelism?",
		tasksJob + "replicas: 2":                                   "did you mean Count?",
		tasksJob + "Schedule: '*/90 * * * *'":                      `has the step "*/90"`,
		tasksJob + "Parallelism: 2":                                "but Count is 1",
		tasksJob + "Backoff: 5s":                                   "does nothing without Retries",
		tasksJob + "Keep: 3":                                       "does nothing without a Schedule",
		tasksJob + "Update: {Canary: 1}":                           "Update: does nothing in a job",
		tasksJob + "Launch: manual":                                "Launch: does nothing in a job",
		tasksJob + "Count: 9, Parallelism: 2, MinAvailable: 3":     "MinAvailable: is 3",
		tasksJob + "Count: 2, Volumes: [{ContainerPath: /d}]":      "all run on one host",
		tasksJob + "Schedule: '@every 1h', TimeZone: Europe/Paris": "does nothing with @every",
		workJob + "Priority: 1":                                    "Priority: does nothing with Group",
		loadJob + "Treshold: p99<1s":                               "did you mean Thresholds?",
	} {
		_, warnings, err := parseJob(text)
		require.NoError(t, err, text)
		if assert.Len(t, warnings, 1, text) {
			assert.Contains(t, warnings[0], want)
		}
	}
}

func TestJobIsNoTemplateAndNoService(t *testing.T) {
	for _, text := range []string{tasksJob + "}", workJob + "}", loadJob + "}}"} {
		_, _, err := template.Parse("job.yaml", []byte(text))
		requireOneFault(t, err, "run it with `serviced job run`")
	}
	_, _, err := template.ParseService("s.yaml", []byte("{Name: a, Startup: b, JobKind: tasks}"))
	requireOneFault(t, err, "JobKind: cannot be set")
}

func TestJobLeavesItsApplicationAsItIs(t *testing.T) {
	app := mustDeploy(t, []byte(`{"Name": "a", "Services": [{"Name": "shop", "Gang": {}, "Services": [
		{"Name": "back", "Services": [{"Name": "db", "Command": "d", "Instances": 1}]},
		{"Name": "web", "Command": "w", "Instances": 1, "DependsOn": "db"}]}]}`))
	for keys, gang := range map[string]string{"Gang: {}, Priority: 5": "j", "BestEffort: true": ""} {
		s := template.JobService(mustParseJob(t, "{Name: db, Command: b, DependsOn: [shop, db], "+keys), "other", time.Now())
		s.ID, s.ParentServiceID = "j", "s1"
		tree := template.NewTree(append(app[:4:4], *s))
		require.NoError(t, tree.Check())
		assert.Equal(t, tree.Service(gang), tree.GangOf("j"))
		assert.Equal(t, []string{"s3"}, tree.Dependencies("s4"))
		assert.Equal(t, []string{"s3", "s4"}, tree.Dependencies("j"))
	}
}
