//go:build !linux

package supervisor

import (
	"syscall"

	"serviced/domain"
)

// Only Linux hands orphans to a process of our choice. Elsewhere, a command's processes are its process group.

func adoptOrphans() error { return nil }

func dieWithParent(*syscall.SysProcAttr) {}

func children() []int { return nil }

// descends reports whether pid is one of the processes of the command that leads group.
func descends(pid, group int) bool {
	found, err := syscall.Getpgid(pid)
	return err == nil && found == group
}

func oomKills() int { return 0 }

// memoryInUse is not known here, which the plan's Notice says.
func memoryInUse(bool) domain.Bytes { return 0 }
