package dao

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/pki"
)

const jobIDLength = 12

// Job is one run of a job. To change it, use Copy.
type Job struct {
	domain.Job
	// Revision is its application's services at its submission, and its own below their root.
	// It is nil once the job has ended, and for one that has no service of its own.
	Revision *Revision

	params  []byte // sealed
	version int32
}

type jobRecord struct {
	domain.Job
	Revision string `json:",omitempty"`
	Params   []byte `json:",omitempty"`
}

// Copy is a copy whose fields and lists may be changed. Storing it fails if the original was changed meanwhile.
func (j *Job) Copy() *Job {
	next := *j
	next.Tasks.Open, next.Tasks.Failed = slices.Clone(j.Tasks.Open), slices.Clone(j.Tasks.Failed)
	next.Shares, next.Workers, next.Events = slices.Clone(j.Shares), slices.Clone(j.Workers), slices.Clone(j.Events)
	return &next
}

// Service is the job's own, or nil if it has no Revision.
func (j *Job) Service() *domain.Service {
	if j.Revision == nil {
		return nil
	}
	return j.Revision.Tree.Service(j.ID)
}

// Within is an application as a job that has a Revision sees it: with the job's service and its control. It cannot be stored.
func (j *Job) Within(app *App) *App {
	view := *app
	view.Revision, view.version = j.Revision, math.MaxInt32
	view.Controls = map[string]domain.Control{j.ID: j.Control()}
	maps.Copy(view.Controls, app.Controls)
	return &view
}

func (j *Job) encode() []byte {
	record := jobRecord{Job: j.Job}
	if !j.State.Ended() {
		if record.Params = j.params; j.Revision != nil {
			record.Revision = j.Revision.Name
		}
	}
	return encode(record)
}

// Job is the job with that ID, or nil.
func (s *Store) Job(id string) *Job { return one(s.cache, s.cache.job, id) }

// Jobs lists the jobs in the order of their submission.
func (s *Store) Jobs() []*Job { return all(s.cache, s.cache.jobs, s.cache.job, bySubmission) }

// ActiveJobs lists those that have not ended, in the same order.
func (s *Store) ActiveJobs() []*Job {
	return all(s.cache, s.cache.activeJobs, s.cache.job, bySubmission)
}

// UnreadableJobs lists the jobs that are stored but cannot be read. Their absence is not an end.
func (s *Store) UnreadableJobs() []string { return s.unreadable(jobsDir) }

func (c *cache) job(id string) *Job { return c.jobs[id] }

func bySubmission(a, b *Job) int {
	return cmp.Or(a.SubmittedAt.Compare(b.SubmittedAt), cmp.Compare(a.ID, b.ID))
}

// Hosting is AppOf for readers, to whom an active job's service is a service too. See Job.Within.
func (s *Store) Hosting(serviceID string) *App {
	job := s.Job(serviceID)
	if job == nil {
		return s.AppOf(serviceID)
	}
	if app := s.App(job.AppID); app != nil && job.Revision != nil {
		return job.Within(app)
	}
	return nil
}

// Params are what a job's workers are given. They are dropped when it ends.
func (s *Store) Params(job *Job) (json.RawMessage, error) {
	if job.params == nil {
		return nil, nil
	}
	params, err := s.cluster.Key.Open(job.params)
	if err != nil {
		return nil, fmt.Errorf("cannot read the Params of job %s: %w", job.ID, err)
	}
	return params, nil
}

// applyJob keeps the last good value of a record that cannot be read.
func (s *Store) applyJob(ctx context.Context, session coordinator.Session, id string, e *coordinator.Entry) error {
	var job *Job
	var fault error
	if e != nil {
		job, fault = s.loadJob(ctx, session, id, e.Node)
		if coordinator.Unanswered(fault) || ctx.Err() != nil {
			return errors.Join(fault, ctx.Err())
		}
	}
	s.change(TopicJobs, id, func() {
		if s.cache.noteFault(jobsDir+"/"+id, fault); fault == nil {
			put(s.cache.jobs, id, job, job != nil)
			put(s.cache.activeJobs, id, struct{}{}, job != nil && !job.State.Ended())
		}
	})
	return nil
}

func (s *Store) loadJob(ctx context.Context, session coordinator.Session, id string, node coordinator.Node) (*Job, error) {
	record, err := decode[jobRecord](node.Data)
	if err != nil {
		return nil, err
	}
	job := &Job{Job: record.Job, params: record.Params, version: node.Version}
	switch old := s.Job(id); {
	case record.Revision == "":
	case old != nil && old.Revision != nil && old.Revision.Name == record.Revision:
		job.Revision = old.Revision
	default:
		job.Revision, err = s.revision(ctx, session, record.AppID, record.Revision)
	}
	return job, err
}

// Brief is the part of a job that may be secret. A schedule keeps it for each of its jobs.
type Brief struct {
	// Service is nil for a job that only asks a worker group. Its IDs are filled in for each job.
	Service *domain.Service `json:",omitempty"`
	Params  json.RawMessage `json:",omitempty"`
}

// Beside lists an application's services and then the brief's, as a child of their root with the given ID.
func (b Brief) Beside(app *App, id string) []domain.Service {
	return append(app.CopyServices(), b.in(app, id))
}

func (b Brief) in(app *App, id string) domain.Service {
	own := *b.Service
	own.ID, own.ParentServiceID, own.DeploymentID = id, app.ID, app.Root().DeploymentID
	return own
}

// AddJob stores a new job in an application, and fills in its ID, its place and its state.
func (tx *Tx) AddJob(record domain.Job, app *App, brief Brief) (*Job, error) {
	job := &Job{Job: record}
	job.ID, job.AppID, job.State = pki.RandomID(jobIDLength), app.ID, domain.JobQueued
	job.Path = app.Tree.Path(app.ID) + "/" + job.Name
	if job.Kind == domain.JobLoad {
		job.Group = job.ID
	}
	if len(brief.Params) > 0 {
		job.params = tx.store.cluster.Key.Seal(brief.Params)
	}
	if brief.Service != nil {
		services := brief.Beside(app, job.ID)
		err := tx.NeedResources(services[len(services)-1:])
		if err == nil {
			job.Revision, err = tx.store.Draft(services)
		}
		if err != nil {
			return nil, err
		}
		tx.putRevision(job.Revision)
	}
	tx.needPool(job.PoolID)
	tx.add(coordinator.Check(child(appsDir, app.ID), coordinator.AnyVersion), tx.store.cluster.create(child(jobsDir, job.ID), job.encode()))
	if job.Kind != domain.JobTasks {
		tx.add(tx.store.cluster.create(child(talliesDir, job.ID), nil))
	}
	return job, nil
}

// PutJob stores a job that came from Copy.
func (tx *Tx) PutJob(job *Job) { tx.add(job.setOp()) }

func (j *Job) setOp() coordinator.Op {
	return coordinator.Set(child(jobsDir, j.ID), j.encode(), j.version)
}

// SetJobs stores jobs that came from Copy, in as few transactions as they fit. After a failure, any of them may have been stored.
// That counts as no edit, so however fast tasks end, they overtake no user's change.
func (t *Term) SetJobs(ctx context.Context, jobs ...*Job) error {
	ops := make([]coordinator.Op, len(jobs))
	for i, job := range jobs {
		ops[i] = job.setOp()
	}
	return t.commitPlanned(ctx, ops)
}

// RemoveJob forgets a job that has ended.
func (t *Term) RemoveJob(ctx context.Context, job *Job) error {
	return t.commitPlanned(ctx, job.removal())
}

// ForgetJob removes a job that has ended, for a pool that will have no leader to do so.
func (tx *Tx) ForgetJob(job *Job) { tx.add(job.removal()...) }

func (j *Job) removal() []coordinator.Op {
	ops := []coordinator.Op{coordinator.Delete(child(jobsDir, j.ID), j.version)}
	if j.Kind != domain.JobTasks {
		ops = append(ops, coordinator.Delete(child(talliesDir, j.ID), coordinator.AnyVersion))
	}
	return ops
}

func (t *Term) commitPlanned(ctx context.Context, ops []coordinator.Op) error {
	count := coordinator.Set(plansPath, nil, coordinator.AnyVersion)
	for _, batch := range coordinator.Batches(ops, coordinator.FenceBytes+count.Size()) {
		if err := t.term.Commit(ctx, append(slices.Clip(batch), count)...); err != nil {
			return err
		}
	}
	return nil
}
