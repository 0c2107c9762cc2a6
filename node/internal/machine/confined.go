package machine

import (
	"math"
	"os"
	"runtime"

	"github.com/shirou/gopsutil/v4/mem"

	"serviced/domain"
)

// Confined reports whether the host is a container with limits, so that the machine's counters overstate its use.
func Confined() bool {
	memory, err := mem.VirtualMemory()
	if err != nil {
		return false
	}
	whole := Facts{Cores: runtime.NumCPU(), Memory: domain.Bytes(min(memory.Total, math.MaxInt64))}
	return whole.within(os.DirFS("/")) != whole
}
