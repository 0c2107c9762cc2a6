package api

import "serviced/domain"

// ExecMode says what a command is, and where it runs.
type ExecMode string

// The modes.
const (
	ExecAttach ExecMode = "attach" // Args, or a shell, in an instance
	ExecAction ExecMode = "action" // one of the service's Actions, in an instance
	ExecShell  ExecMode = "shell"  // Args, or a shell, in a new container or directory
	ExecRun    ExecMode = "run"    // one of the service's Commands, in a new container or directory
)

// Exec runs a command for a service.
type Exec struct {
	Mode ExecMode
	// Index picks the instance. Without it, the first that runs is used.
	Index *int `json:",omitempty"`
	// Name picks the action or the command.
	Name     string           `json:",omitempty"`
	Args     []string         `json:",omitempty"`
	User     string           `json:",omitempty"`
	Terminal *domain.Terminal `json:",omitempty"`
	// SaveAs keeps a shell's container under this name, for a Commit.
	SaveAs string `json:",omitempty"`
}

// Commit makes a saved shell its application's image.
type Commit struct {
	// Container is the shell's SaveAs, or the start of its container's ID.
	Container string
}
