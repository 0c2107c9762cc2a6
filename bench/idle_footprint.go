package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"serviced/internal/await"
)

// ticksPerSecond is the unit of the times in /proc.
const ticksPerSecond = 100

// A footprint is what a process costs over a period. Its memory is the most that was seen.
type footprint struct {
	CorePercent float64 `json:"core_percent"`
	ResidentMiB float64 `json:"resident_mib"`
	// AnonymousMiB leaves out the pages of files, chiefly the program's, which processes share.
	AnonymousMiB float64 `json:"anonymous_mib"`
}

// takeFootprints reads the processes every second, and fills in each footprint with the mean of its own.
func takeFootprints(ctx context.Context, seconds int, groups map[*footprint][]int) error {
	first := map[*footprint]reading{}
	for second := 0; ; second++ {
		for f, pids := range groups {
			now, err := readProcesses(pids)
			if err != nil {
				return err
			}
			f.ResidentMiB, f.AnonymousMiB = max(f.ResidentMiB, round(now.residentMiB, 1)), max(f.AnonymousMiB, round(now.anonymousMiB, 1))
			if second == 0 {
				first[f] = now
			} else {
				f.CorePercent = round(100*(now.cpuSeconds-first[f].cpuSeconds)/now.at.Sub(first[f].at).Seconds(), 3)
			}
		}
		if second == seconds {
			return nil
		}
		if !await.Pause(ctx, time.Second) {
			return ctx.Err()
		}
	}
}

// A reading is the mean of some processes at one time.
type reading struct {
	at                                    time.Time
	cpuSeconds, residentMiB, anonymousMiB float64
}

func readProcesses(pids []int) (reading, error) {
	mean, count := reading{at: time.Now()}, float64(len(pids))
	for _, pid := range pids {
		stat, statErr := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		var one reading
		if err = errors.Join(statErr, err); err == nil {
			one, err = parseProcess(string(stat), string(statm), os.Getpagesize())
		}
		if err != nil {
			return mean, fmt.Errorf("read process %d: %w", pid, err)
		}
		mean.cpuSeconds += one.cpuSeconds / count
		mean.residentMiB += one.residentMiB / count
		mean.anonymousMiB += one.anonymousMiB / count
	}
	return mean, nil
}

// parseProcess counts the CPU time of a process together with that of the children that it has waited for.
func parseProcess(stat, statm string, pageSize int) (reading, error) {
	const utime, cstime = 11, 14 // counted from after the name, which may hold anything
	const resident, shared = 1, 2
	times := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	if len(times) <= cstime {
		return reading{}, fmt.Errorf("its stat is %q", stat)
	}
	ticks, pages := numbers(times[utime:cstime+1]), numbers(strings.Fields(statm))
	if len(pages) <= shared || pages[resident] == 0 {
		return reading{}, errors.New("it has ended")
	}
	pageMiB := float64(pageSize) / (1 << 20)
	return reading{cpuSeconds: sumOf(ticks) / ticksPerSecond, residentMiB: pages[resident] * pageMiB, anonymousMiB: (pages[resident] - pages[shared]) * pageMiB}, nil
}

// numbers reads fields that the kernel wrote.
func numbers(fields []string) []float64 {
	values := make([]float64, len(fields))
	for i, field := range fields {
		values[i], _ = strconv.ParseFloat(field, 64)
	}
	return values
}

func sumOf(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum
}
