package domain

// Window is the size of a terminal, in characters.
type Window struct {
	Rows    uint16
	Columns uint16
}

// Terminal asks for a command to run on a terminal.
type Terminal struct {
	Window
	// Type is the command's TERM.
	Type string `json:",omitempty"`
}

// Task is a command that an operator runs once. With neither Script nor Args, it is a shell.
type Task struct {
	// Script is shell text, and Args are its arguments. Without it, Args are a program and its arguments.
	Script string   `json:",omitempty"`
	Args   []string `json:",omitempty"`
	// User is user or user:group. Empty is root in a container, and the agent's user for a process.
	User     string    `json:",omitempty"`
	Terminal *Terminal `json:",omitempty"`
}

// TaskOrder tells an agent to run a task: in the instance with that Key, or else in a new place made from Spec.
type TaskOrder struct {
	Task    Task
	Runtime Runtime
	Key     string        `json:",omitempty"`
	Spec    *InstanceSpec `json:",omitempty"`
}
