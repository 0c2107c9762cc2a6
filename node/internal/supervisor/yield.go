package supervisor

import (
	"os"
	"strconv"
	"syscall"

	"serviced/node/internal/instance"
)

const nicest = 19

// yieldSession makes this process, and all that it will start, the first that the kernel kills for memory.
// Where the kernel shares the CPU out by session, it also gives this one the least. Other systems have neither file.
func yieldSession() {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte(strconv.Itoa(instance.BestEffortOOMScore)), 0)
	_ = os.WriteFile("/proc/self/autogroup", []byte(strconv.Itoa(nicest)), 0)
}

// yieldGroup gives a command the lowest priority. That needs no right, so it fails only for one that has already ended.
func yieldGroup(leader int) { _ = syscall.Setpriority(syscall.PRIO_PGRP, leader, nicest) }
