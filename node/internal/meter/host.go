package meter

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"serviced/domain"
)

// ReadMachine reads the whole machine's counters.
func ReadMachine() (Reading, error) {
	times, err := cpu.Times(false)
	if err == nil && len(times) == 0 {
		err = errors.New("the kernel gives no figures")
	}
	if err != nil {
		return Reading{}, fmt.Errorf("measure the host's CPU: %w", err)
	}
	memory, err := mem.VirtualMemory()
	if err != nil {
		return Reading{}, fmt.Errorf("measure the host's memory: %w", err)
	}
	t := times[0]
	// Stolen time counts, since it is not there for instances either.
	busy := t.User + t.Nice + t.System + t.Irq + t.Softirq + t.Steal
	return Reading{
		At: time.Now(), CPU: seconds(busy),
		Memory: domain.Bytes(memory.Total - min(memory.Available, memory.Total)),
	}, nil
}

// ReadTopCgroup reads the counters of a host that is itself a container.
func ReadTopCgroup() (Reading, error) { return topCgroup(os.DirFS("/")).Read() }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
