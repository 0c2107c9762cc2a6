package template

import (
	"strings"
	"time"

	"serviced/domain"
)

// tasksJob reads a job that runs a service of its own.
func (v *validator) tasksJob(at *place, file *jobFile, job *domain.JobFile) {
	def := &file.Definition
	job.Kind, job.App, job.Definition = domain.JobTasks, strings.TrimSpace(file.App), def
	normalize(v.report, at, &def.Settings)
	v.lastingKeys(at, def)
	v.unpublished(at.field("Endpoints"), def.Endpoints)
	v.counts(at, file, job)
	for _, key := range workKeys {
		if at.field(key).given() {
			v.fault(at.field(key), "is for a job with a Group of workers; tasks have a Count, and may have a Deadline")
		}
	}
	v.settings(at, "Command", def.Command, &def.Settings)
	v.syntax(at, "Command", def.Command, &def.Settings)
	if def.ImageID == "" && def.Command == "" {
		if !anyGiven(at, "ImageID", "Command") || v.err() == nil { // or else one of them has a fault that explains it
			v.fault(at.field("Command"), "is required, unless the job has an ImageID, a Group or a LoadTest")
		}
		return
	}
	v.idleKeys(at, def.Command, job.Parallelism, &def.Settings)
	adviseOnContext(v.report, at, def.Context)
	if v.err() == nil {
		alone := *JobService(job, "", time.Time{})
		alone.ID = "job" // an empty ID would make it its own parent
		tree, placeOf := newTree([]domain.Service{alone}, v.programs), func(*domain.Service) *place { return at }
		tree.checkGroups(v.report, placeOf)
		tree.adviseOnData(v.report, placeOf)
	}
}

// lastingKeys reports the keys that are for a service that runs for ever, and clears them.
func (v *validator) lastingKeys(at *place, def *domain.Definition) {
	refuse := func(set bool, key, why string) {
		if set {
			v.fault(at.field(key), "cannot be in a job: %s", why)
		}
	}
	refuse(len(def.Services) > 0, "Services", "a job is one service, so give each of these a file of its own")
	refuse(at.field("Instances").given(), "Instances", "write Count for the number of tasks, and Parallelism for how many run at once")
	refuse(def.EveryHost, "EveryHost", "it has a Count of tasks; the HostPolicy REQUIRE_SEPARATE keeps those that run at once on different hosts")
	refuse(at.field("Workers").given(), "Workers", "deploy the worker group with `serviced apply`, and name it in the job's Group")
	refuse(def.Colocate != "", "Colocate", "tasks come and go, so they cannot keep to the hosts of other instances")
	for key, why := range sorted(map[string]string{
		"Update":         "a job is never updated",
		"ChangeOptions":  "tasks do not restart one another, unless they are a Gang",
		"SnapshotPolicy": "set it on the topmost service of the application",
		"Launch":         "a job starts when it is submitted, or by its Schedule",
		"StartLevel":     "name what must be healthy first in DependsOn",
	}) {
		if at.field(key).given() {
			v.warn(at.field(key), "does nothing in a job: %s", why)
		}
	}
	for i, volume := range def.Volumes {
		if volume.ExcludeFromBackups {
			v.warn(at.field("Volumes").item(i).field("ExcludeFromBackups"), "does nothing in a job: its volumes outlast it, so use `serviced backup --exclude`")
		}
	}
	def.Services, def.Instances, def.EveryHost, def.Workers, def.Colocate = nil, domain.InstanceLimits{}, false, domain.WorkerGroup{}, ""
	def.Update, def.ChangeOptions, def.SnapshotPolicy = domain.UpdatePolicy{}, nil, domain.SnapshotPolicy{}
	def.Launch, def.StartLevel = domain.LaunchAuto, 0
}

func (v *validator) unpublished(at *place, endpoints []domain.Endpoint) {
	for i, e := range endpoints {
		for key, set := range sorted(map[string]bool{
			"VHostList": len(e.VHostList) > 0, "PortList": len(e.PortList) > 0, "AddressConfig": e.AddressConfig != domain.AddressConfig{},
		}) {
			if set {
				v.fault(at.item(i).field(key), "cannot be in a job: only a service that lasts can be published")
			}
		}
	}
}

// counts reads how many tasks there are, and how many run at once.
func (v *validator) counts(at *place, file *jobFile, job *domain.JobFile) {
	job.Count = number(at.field("Count"), file.Count, 1)
	if job.Count < 1 || job.Count > domain.MaxInstances {
		v.within(at.field("Count"), int64(job.Count), 1, domain.MaxInstances)
		return
	}
	gang, parallelism := file.Gang, at.field("Parallelism")
	switch {
	case parallelism.given():
		v.within(parallelism, int64(file.Parallelism), 1, domain.MaxParallelism)
		if file.Parallelism > job.Count {
			v.warn(parallelism, "is %d, but Count is %d, which is all the tasks that there are", file.Parallelism, job.Count)
		}
		job.Parallelism = min(file.Parallelism, job.Count)
	case gang == nil:
		job.Parallelism = min(job.Count, domain.DefaultParallelism)
	default:
		if job.Parallelism = job.Count; job.Count > domain.MaxParallelism {
			v.fault(parallelism, "is required, as a Gang runs all its tasks at once by default, and at most %d may", domain.MaxParallelism)
		}
	}
	if gang != nil && job.Parallelism > 0 && gang.Min > job.Parallelism {
		v.fault(at.field("Gang").field("Min"), "is %d, but Count and Parallelism let only %d tasks run at once", gang.Min, job.Parallelism)
	}
}
