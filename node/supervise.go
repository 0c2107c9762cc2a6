package node

import (
	"serviced/node/internal/gateway"
	"serviced/node/internal/supervisor"
)

// Supervise is `serviced supervise`, which an agent starts for each instance and for its host's gateway. It takes
// the arguments that follow that word, takes over the process's signals and children, and returns its exit code.
func Supervise(args []string) int {
	if len(args) > 0 && args[0] == gateway.Word {
		return gateway.Main(args[1:])
	}
	return supervisor.Main(args)
}
