package instance

import "serviced/domain"

// ErrandWord follows `serviced supervise`, in place of a directory, to run one Errand. That process
// exchanges frames on its standard input and output, and ends the command when its input closes.
const ErrandWord = "exec"

// Errand is an operator's command, and the surroundings that it runs in. It is the first frame.
type Errand struct {
	Task domain.Task
	Plan *Plan
	// Fresh means that the place was made for this command, so the plan's files and prereqs are still to be seen to.
	Fresh bool `json:",omitempty"`
	// Scratch is deleted at the end, when the agent may be gone.
	Scratch Dir `json:",omitempty"`
	// Quiet is where a command beside a process, whose supervisor cannot freeze it, hears of snapshots.
	Quiet Dir `json:",omitempty"`
}

// Dir is where the supervisor of a Fresh errand looks for its wiring. A container needs Control mounted below Mount.
func (e *Errand) Dir() Dir {
	if e.Plan.Runtime == domain.RuntimeProcess {
		return e.Scratch
	}
	return Mount
}
