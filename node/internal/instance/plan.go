package instance

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"serviced/domain"
)

// StopGrace is how long a command has between SIGTERM and SIGKILL, unless its service says otherwise.
const StopGrace = 30 * time.Second

// Grace is the time between SIGTERM and SIGKILL that a service's StopSeconds stand for.
func Grace(stopSeconds int) time.Duration {
	if stopSeconds <= 0 {
		return StopGrace
	}
	return time.Duration(min(stopSeconds, maxStopSeconds)) * time.Second
}

const maxStopSeconds = 3600

// SecretsDir is the directory of a container that is kept in memory, for its secrets.
const SecretsDir = "/run/secrets"

// AliveFD is the descriptor on which the supervisor of a process inherits the writing end of a
// named pipe. The agent reads end-of-file from it once nothing of the instance runs.
const AliveFD = 3

// BestEffortOOMScore is the highest adjustment, so that the kernel kills such an instance first.
const BestEffortOOMScore = 1000

// Plan is what a supervisor is to run. It does not change while the supervisor lives.
type Plan struct {
	Runtime domain.Runtime
	// Supervisor names the copy of our binary that runs the plan.
	Supervisor string

	// Command is shell text. Without it, Argv is executed as it is.
	Command string   `json:",omitempty"`
	Argv    []string `json:",omitempty"`
	// User is user or user:group. Empty leaves the supervisor's.
	User string `json:",omitempty"`
	// Login runs Command through a login shell, where there is a bash.
	Login   bool `json:",omitempty"`
	WorkDir string
	// StartDir is where the command starts, if not in WorkDir, below which a process's files lie.
	StartDir string `json:",omitempty"`
	// Env is laid over the supervisor's environment. Later entries win.
	Env         []string
	Files       []domain.ConfigFile `json:",omitempty"`
	PIDFile     string              `json:",omitempty"`
	StopSignal  string              `json:",omitempty"` // a name or a number; SIGTERM by default
	StopSeconds int                 `json:",omitempty"`
	Secrets     []domain.Secret     `json:",omitempty"`
	Mounts      []Mounted           `json:",omitempty"`
	Logs        []domain.LogFiles   `json:",omitempty"`
	// Devices are the nodes of its cards.
	Devices []string `json:",omitempty"`
	// Once makes it a task, whose command is not started again once it has an Outcome.
	Once bool `json:",omitempty"`
	// Worker is set for an instance of a group.
	Worker *Worker `json:",omitempty"`
	// Yield gives a process the least claim to memory and CPU. For a container the engine does that.
	Yield bool `json:",omitempty"`

	Prereqs         []domain.Prereq               `json:",omitempty"`
	Checks          map[string]domain.HealthCheck `json:",omitempty"`
	Hooks           domain.SnapshotHooks          `json:",omitzero"`
	MemoryThreshold domain.Bytes                  `json:",omitempty"`

	// Pass takes the instance's connections to other hosts.
	Pass *domain.Pass `json:",omitempty"`
	// Names says that the container was given NET_ADMIN for its host names. The supervisor gives that up unless it is privileged.
	Names bool `json:",omitempty"`

	// Lease is the length of the lease, or 0 if the instance is not fenced.
	Lease time.Duration `json:",omitempty"`
	// Notice is shown as the instance's message while all is well.
	Notice string `json:",omitempty"`
}

// WritePlan stores the plan for the next supervisor.
func (d Dir) WritePlan(plan *Plan) error { return Save(d.planFile(), plan) }

// ReadPlan returns the stored plan.
func (d Dir) ReadPlan() (*Plan, error) {
	var plan Plan
	if err := Load(d.planFile(), &plan); err != nil {
		return nil, err
	}
	return &plan, nil
}

// WithdrawPlan comes before a stop. A supervisor reads its plan only once it listens
// for signals, so one that is too young to hear the stop finds nothing to run.
func (d Dir) WithdrawPlan() error {
	if err := os.Remove(d.planFile()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// ProfileFile gives login shells in a container the instance's environment.
const ProfileFile = "/etc/profile.d/controlcenter.sh"
