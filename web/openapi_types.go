package web

import (
	"serviced/domain"
	"serviced/domain/api"
	"serviced/web/internal/schema"
)

// schemaSet knows what reflection cannot see of the API's types. A test holds its enums to the declared constants.
func schemaSet() *schema.Set {
	s := schema.NewSet()
	schema.Define[domain.Bytes](s, schema.Schema{Type: "integer", Description: "A number of bytes"})
	schema.Define[domain.Size](s, schema.Schema{Type: "string", Description: "An amount of memory, such as 256M or 1.5G"})

	schema.Enum(s, domain.Added, domain.Removed, domain.Changed)
	schema.Enum(s, domain.CheckPassed, domain.CheckFailed, domain.CheckTimeout, domain.CheckUnknown)
	schema.Enum(s, domain.DesiredStop, domain.DesiredRun, domain.DesiredPause)
	schema.Enum(s, domain.Healthy, domain.Unhealthy)
	schema.Enum(s, domain.InstancePulling, domain.InstanceReady, domain.InstanceStarting, domain.InstancePausing, domain.InstancePaused,
		domain.InstanceResuming, domain.InstanceStarted, domain.InstanceRestarting, domain.InstanceFailed, domain.InstanceFenced,
		domain.InstanceRefused, domain.InstanceStopping, domain.InstanceStopped, domain.InstanceWaiting, domain.InstanceAssigned,
		domain.InstanceUnknown, domain.InstanceFinished)
	schema.Enum(s, domain.Invalid, domain.NotFound, domain.Conflict, domain.Unauthenticated, domain.Forbidden, domain.Throttled,
		domain.Unavailable, domain.Uncertain, domain.Internal)
	schema.Enum(s, domain.JobTasks, domain.JobWork, domain.JobLoad)
	schema.Enum(s, domain.JobQueued, domain.JobRunning, domain.JobStopping, domain.JobSucceeded, domain.JobFailed, domain.JobStopped)
	schema.Enum(s, domain.LaunchAuto, domain.LaunchManual)
	schema.Enum(s, domain.LevelInfo, domain.LevelWarning, domain.LevelError)
	schema.Enum(s, domain.DisconnectReplace, domain.DisconnectWait, domain.DisconnectFence)
	schema.Enum(s, domain.OperationSnapshot, domain.OperationRollback, domain.OperationRestore, domain.OperationMove,
		domain.OperationVerify, domain.OperationReclaim, domain.OperationBackup, domain.OperationImport)
	schema.Enum(s, domain.OperationQueued, domain.OperationRunning, domain.OperationSucceeded, domain.OperationFailed)
	schema.Enum(s, domain.OriginRequest, domain.OriginSchedule, domain.OriginApply, domain.OriginScript, domain.OriginRollback,
		domain.OriginBackup, domain.OriginRestore)
	schema.Enum(s, domain.MissedRun, domain.MissedSkip)
	schema.Enum(s, domain.OverlapSkip, domain.OverlapWait, domain.OverlapReplace, domain.OverlapAllow)
	schema.Enum(s, domain.QueueLargest, domain.QueueOldest)
	schema.Enum(s, domain.RecordEvent, domain.RecordAudit, domain.RecordLog)
	schema.Enum(s, domain.RoleViewer, domain.RoleOperator, domain.RoleAdmin)
	schema.Enum(s, domain.RuntimeDocker, domain.RuntimeProcess)
	schema.Enum(s, domain.SharePending, domain.ShareRunning, domain.ShareFinished, domain.ShareFailed, domain.ShareLost, domain.ShareStopped)
	schema.Enum(s, domain.StartFirst, domain.StopFirst)

	schema.Enum(s, api.ActionStart, api.ActionStop, api.ActionReplace, api.ActionMove, api.ActionEvict, api.ActionWait)
	schema.Enum(s, api.ConditionHealthy, api.ConditionChanging, api.ConditionFailing, api.ConditionWaiting)
	schema.Enum(s, api.ExecAttach, api.ExecAction, api.ExecShell, api.ExecRun)
	schema.Enum(s, api.HostUp, api.HostSilent, api.HostRestarting, api.HostShutDown, api.HostGone, api.HostRemoving, api.HostUnregistered)
	schema.Enum(s, api.RolloutStored, api.RolloutRolling, api.RolloutCanary, api.RolloutHealthy, api.RolloutFailed, api.RolloutReverted,
		api.RolloutSuperseded)
	schema.Enum(s, api.TopicCluster, api.TopicHosts, api.TopicApps, api.TopicData, api.TopicJobs, api.TopicAccess)
	schema.Enum(s, api.VolumeInUse, api.VolumeUnused, api.VolumeLocked, api.VolumeHostSilent, api.VolumeHostGone, api.VolumeSpare,
		api.VolumeDeleting)

	return s
}
