package template

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"serviced/domain"
)

const (
	maxJobSeconds = 365 * day
	maxThresholds = 20
)

// jobFile has the keys of every kind of job.
type jobFile struct {
	domain.Definition
	App                string
	Count, Parallelism int

	Group      string
	Amount     int
	Duration   wholeSeconds
	Params     params
	Thresholds []string

	LoadTest loadKeys

	Retries           int
	Backoff, Deadline wholeSeconds
	domain.Timetable
}

// The keys of a jobFile, by what they are for. All others are for tasks.
var (
	commonJobKeys = []string{"Name", "Title", "Version", "Description", "Tags", "Retries", "Backoff", "Deadline", "Schedule"}
	timetableKeys = []string{"TimeZone", "Overlap", "Missed", "Keep"}
	workKeys      = []string{"Group", "Amount", "Duration", "Params", "Thresholds"}
)

// ParseJob reads a job's file in JSON or YAML. An error is of type Faults, and comes with the warnings.
func ParseJob(name string, content []byte) (job *domain.JobFile, warnings []string, err error) {
	v := newValidator()
	if at := readMap(v.report, name, content, "a job"); at != nil {
		job = v.job(at)
	}
	if err := v.err(); err != nil {
		return nil, v.warningLines(), err
	}
	return job, v.warningLines(), nil
}

// JobService is the deployed form of the tasks of a job that ParseJob gave. It has no ID, parent or deployment yet.
// It is nil for another kind of job.
func JobService(job *domain.JobFile, poolID string, now time.Time) *domain.Service {
	if job.Definition == nil {
		return nil
	}
	d := Deployment{PoolID: poolID, Now: now, NewID: func() string { return "" }}
	s := &d.flatten(nil, []domain.Definition{*job.Definition}, "")[0]
	s.Instances, s.JobKind = job.Count, domain.JobTasks
	s.Update.BatchSize = job.Parallelism // which tells the planner the size of a gang's waves
	return s
}

// looksLikeJob reports whether a file has a key at its top that only a job has.
func looksLikeJob(at *place) bool {
	return anyGiven(at, "Count", "Parallelism", "Retries", "Deadline", "Schedule", "Group", "LoadTest")
}

func anyGiven(at *place, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return at.field(key).given() })
}

// number is a key's value, or its default if the file leaves it out. A 0 that is written stays.
func number(at *place, value, byDefault int) int {
	if value == 0 && !at.given() {
		return byDefault
	}
	return value
}

func (v *validator) job(at *place) *domain.JobFile {
	if anyGiven(at, "Services", "serviceDefinition") && !anyGiven(at, "Command", "ImageID") && !looksLikeJob(at) {
		v.fault(at, "this is a template, not a job: deploy it with `serviced apply`, or give a job one Command or ImageID and no Services")
		return nil
	}
	var file jobFile
	decode(v.report, at, at.doc.root, &file)
	job := &domain.JobFile{JobSpec: domain.JobSpec{Name: file.Name}}
	switch {
	case at.field("LoadTest").given():
		v.loadJob(at, &file, job)
	case at.field("Group").given():
		v.workJob(at, &file, job)
	default:
		v.tasksJob(at, &file, job)
	}
	v.retries(at, &file, job)
	job.Timetable = v.timetable(at, file.Timetable)
	return job
}

// retries reads how long a job goes on trying.
func (v *validator) retries(at *place, file *jobFile, job *domain.JobFile) {
	job.Retries, job.DeadlineSeconds = file.Retries, int(file.Deadline)
	job.BackoffSeconds = number(at.field("Backoff"), int(file.Backoff), domain.DefaultBackoffSeconds)
	v.within(at.field("Retries"), int64(job.Retries), 0, domain.MaxRetries)
	v.lasts(at.field("Backoff"), job.BackoffSeconds, domain.MaxBackoffSeconds)
	if job.Retries == 0 && at.field("Backoff").given() {
		v.warn(at.field("Backoff"), "does nothing without Retries")
	}
	if at := at.field("Deadline"); job.DeadlineSeconds != 0 {
		v.lasts(at, job.DeadlineSeconds, maxJobSeconds)
		if job.DeadlineSeconds <= job.DurationSeconds {
			v.fault(at, "counts from the submission, so it must be longer than the Duration of %s", spellSeconds(job.DurationSeconds))
		}
	}
}

func (v *validator) timetable(at *place, t domain.Timetable) domain.Timetable {
	if !at.field("Schedule").given() {
		v.missedSchedule(at)
		for _, key := range timetableKeys {
			if at.field(key).given() {
				v.warn(at.field(key), "does nothing without a Schedule: the job runs once, now")
			}
		}
		return domain.Timetable{}
	}
	t.TimeZone = strings.TrimSpace(t.TimeZone)
	ticks := readSchedule(v.report, at, t.Schedule, t.TimeZone)
	ownZone, times := cutZone(t.Schedule)
	t.Schedule, t.TimeZone = times, cmp.Or(ownZone, t.TimeZone, "UTC")
	if _, plain := ticks.(period); plain && t.TimeZone != "UTC" {
		v.warn(at.field("TimeZone"), "does nothing with @every, which counts real time")
	}
	if step := overlongStep(times); step != "" && ticks != nil {
		v.warn(at.field("Schedule"), `has the step %s, which is longer than its field and so fires only at the field's start; for a fixed period write such as "@every 90m"`, quote(step))
	}
	respell(&t.Overlap, overlapRules)
	respell(&t.Missed, missedRules)
	oneOf(v.report, at.field("Overlap"), t.Overlap, overlapRules)
	oneOf(v.report, at.field("Missed"), t.Missed, missedRules)
	t.Overlap, t.Missed = cmp.Or(t.Overlap, domain.OverlapSkip), cmp.Or(t.Missed, domain.MissedRun)
	t.Keep = number(at.field("Keep"), t.Keep, domain.DefaultKeep)
	v.within(at.field("Keep"), int64(t.Keep), 1, domain.MaxKeep)
	return t
}

// missedSchedule refuses a file that seems meant to have a Schedule. A warning would come too late, as the job would run at once.
func (v *validator) missedSchedule(at *place) {
	const otherwise = "or take it out to run the job once, now"
	shape := shapes()[reflect.TypeFor[jobFile]()]
	for _, m := range at.doc.root.members {
		if _, known := shape.byLower[strings.ToLower(m.key)]; strings.EqualFold(m.key, "Schedule") {
			v.fault(at.field("Schedule"), "is empty: give it times, %s", otherwise)
		} else if !known && shape.likelyKey(m.key) == "Schedule" {
			v.fault(at.field(m.key), "is no key of a job: write Schedule, %s", otherwise)
		}
	}
}

// workJob reads a job that asks a worker group for an amount.
func (v *validator) workJob(at *place, file *jobFile, job *domain.JobFile) {
	v.name(at.field("Name"), job.Name)
	v.taskKeys(at, "Group", "the group's own service says what its workers run, and where")
	job.Kind, job.Group, job.Amount = domain.JobWork, strings.TrimSpace(file.Group), file.Amount
	job.DurationSeconds, job.Params = int(file.Duration), json.RawMessage(file.Params)
	if job.Group == "" {
		v.fault(at.field("Group"), "must name a service that has Workers")
	}
	if at := at.field("Amount"); at.given() {
		v.within(at, int64(job.Amount), 1, domain.MaxAmount)
	} else {
		v.fault(at, "is required: it is how much of the group's Capacity the job takes")
	}
	if job.DurationSeconds != 0 {
		v.lasts(at.field("Duration"), job.DurationSeconds, maxJobSeconds)
	}
	if len(job.Params) > domain.MaxParamsBytes {
		v.fault(at.field("Params"), "are %d bytes as JSON, and may be %d", len(job.Params), domain.MaxParamsBytes)
	}
	job.Thresholds = v.thresholds(at.field("Thresholds"), file.Thresholds)
}

// taskKeys reports the keys of tasks in a job that has none, because of the key kindKey.
func (v *validator) taskKeys(at *place, kindKey, why string) {
	others := slices.Concat(commonJobKeys, timetableKeys, workKeys, []string{"LoadTest"})
	for _, field := range shapes()[reflect.TypeFor[jobFile]()].fields {
		switch key, at := field.Name, at.field(field.Name); {
		case !at.given() || slices.Contains(others, key):
		case slices.Contains([]string{"Command", "ImageID", "Services", "Workers", "Count", "Instances"}, key):
			v.fault(at, "cannot go with %s: %s", kindKey, why)
		default:
			v.warn(at, "does nothing with %s: %s", kindKey, why)
		}
	}
}

func (v *validator) thresholds(at *place, texts []string) (trimmed []string) {
	if len(texts) > maxThresholds {
		v.fault(at, "may have %d entries, not %d", maxThresholds, len(texts))
	}
	for i, text := range texts {
		if _, err := domain.ParseThreshold(text); err != nil {
			v.fault(at.item(i), "%v", err)
		}
		trimmed = append(trimmed, strings.Join(strings.Fields(text), " "))
	}
	return trimmed
}

// params is any value, as JSON.
type params json.RawMessage

func (d decoder) params(at *place, from *node) params {
	encoded, err := json.Marshal(spelt(from))
	if err != nil {
		d.fault(at, "%v", err)
	}
	return encoded
}

// spelt is a value whose numbers keep every digit. One that JSON cannot spell, such as YAML's 0644, is text.
func spelt(from *node) any {
	switch from.kind {
	case nullNode:
		return nil
	case boolNode:
		return strings.EqualFold(from.text, "true")
	case listNode:
		items := make([]any, len(from.items))
		for i, item := range from.items {
			items[i] = spelt(item)
		}
		return items
	case mapNode:
		entries := make(map[string]any, len(from.members))
		for _, m := range from.members {
			entries[m.key] = spelt(m.value)
		}
		return entries
	default:
		if from.kind == numberNode && json.Valid([]byte(from.text)) {
			return json.RawMessage(from.text)
		}
		return from.text
	}
}
