package dao

import (
	"serviced/coordinator"
	"serviced/domain"
)

// ForgetJob removes a job that has ended, for a pool that will have no leader to do so.
func (tx *Tx) ForgetJob(job *Job) {
	tx.add(coordinator.Delete(child(jobsDir, job.ID), job.version))
	if job.Kind != domain.JobTasks {
		tx.add(coordinator.Delete(child(talliesDir, job.ID), coordinator.AnyVersion))
	}
}
