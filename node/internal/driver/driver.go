// Package driver says what the agent needs of a runtime.
//
// A runtime's job is small: to start a supervisor, to notice that it has died, and to remove it.
// What happens to the command is the supervisor's business, and the same in every runtime.
package driver

import (
	"context"
	"io"
	"slices"
	"time"

	"serviced/domain"
	"serviced/node/internal/gpu"
	"serviced/node/internal/instance"
	"serviced/node/internal/selfcopy"
)

// Driver is a runtime. Instances are named by Assignment.Key. Calls may be concurrent,
// except that Start and Remove never overlap for one key. Errors are worded for the operator.
type Driver interface {
	// Check returns why nothing can be started, if there is a lasting reason.
	Check(ctx context.Context) error
	// List returns this host's units by key, running or not.
	List(ctx context.Context) (map[string]Unit, error)
	// Watch calls changed whenever List may have news, until ctx ends. It outlasts any failure.
	Watch(ctx context.Context, changed func())
	// Fetch gets what Start needs. It calls pulling first if that may take long.
	Fetch(ctx context.Context, spec *domain.InstanceSpec, pulling func()) error
	// TryCards returns a RefusalError if Start would be unable to hand over the launch's cards. It runs nothing of the instance.
	TryCards(ctx context.Context, launch Launch) error
	// Fill gives dir the first content of a mount's volume.
	Fill(ctx context.Context, launch Launch, mount domain.Mount, dir string) error
	// Start makes sure that the instance's supervisor runs. After an error it may or may not.
	Start(ctx context.Context, launch Launch) (Unit, error)
	// Remove asks the supervisor to stop, and kills it after grace.
	// Success means that nothing of the instance runs, and that List will not show it as running.
	Remove(ctx context.Context, key string, grace time.Duration) error
	// Kill ends the supervisor and its command with SIGKILL, and removes nothing. The error is domain.NotFound if none runs.
	Kill(ctx context.Context, key string) error
	// Logs copies the instance's output. The error is domain.NotFound if none is kept.
	Logs(ctx context.Context, key string, options domain.LogOptions, stdout, stderr io.Writer) error
}

// Launch is an instance to start.
type Launch struct {
	Key  string
	Dir  instance.Dir // already created
	Spec *domain.InstanceSpec
	// Env is the spec's environment and the variables that say who the instance is.
	Env        []string
	Lease      time.Duration
	Supervisor selfcopy.Copy
	// Published is for a container, and Ports for a process.
	Published []Published
	Ports     Ports
	// Mounts are the spec's, with their directories.
	Mounts []instance.Mounted
	Cards  gpu.Access
	// BestEffort gives it the least claim to memory and CPU.
	BestEffort bool
}

// Plan is the part of the supervisor's plan that is the same in every runtime.
func (l Launch) Plan(runtime domain.Runtime) *instance.Plan {
	spec := l.Spec
	return &instance.Plan{
		Runtime: runtime, Supervisor: l.Supervisor.Name, Lease: l.Lease,
		Command: spec.Command, User: spec.RunAs, Env: l.Env, PIDFile: spec.PIDFile, StopSeconds: spec.StopSeconds,
		Files: slices.Clone(spec.Files), Secrets: slices.Clone(spec.Secrets),
		Prereqs: spec.Prereqs, Checks: spec.HealthChecks, Hooks: spec.Snapshot, MemoryThreshold: spec.MemoryThreshold,
		Pass: spec.Pass, Mounts: slices.Clone(l.Mounts), Logs: spec.Logs, Devices: l.Cards.Devices(), Once: spec.Once,
		Worker: instance.WorkerOf(spec),
	}
}

// RunLoadWorker makes a plan run our own binary, which is seen in dir, as the built-in worker.
func (l Launch) RunLoadWorker(plan *instance.Plan, dir, user string) {
	plan.Command, plan.Argv = "", l.Supervisor.Command(dir, domain.LoadWorkerCommandWord)
	plan.User, plan.Login, plan.StopSignal = user, false, ""
}

// Unit is a supervisor and what holds it: a container or a process.
type Unit struct {
	ContainerID string
	Running     bool
	// IP is that of a running container.
	IP string
	// Frozen means that it counts as running but cannot, as under `docker pause`.
	Frozen bool
	// Exit is how the supervisor ended, if that is known.
	Exit *domain.Exit
	// LastWords are the end of its output, if it ended of its own accord.
	LastWords string
}
