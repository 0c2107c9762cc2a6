package node

import "serviced/node/internal/supervisor"

// Supervise is `serviced supervise`, which an agent starts for each instance. It takes the arguments
// that follow that word, takes over the process's signals and children, and returns its exit code.
func Supervise(args []string) int { return supervisor.Main(args) }
