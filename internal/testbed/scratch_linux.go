package testbed

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// release ends and removes all that the scratch owns besides its files.
func (s *Scratch) release() error {
	if err := s.killProcesses(); err != nil {
		return err
	}
	return errors.Join(s.unmount(), s.removeCgroups())
}

func (s *Scratch) killProcesses() error {
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		pids := s.processes()
		if len(pids) == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("processes %v outlive SIGKILL", pids)
		}
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL) // fails only if it has just ended
		}
	}
}

// processes finds daemons by the mark in their environment, and containers,
// which have an environment of their own, by their cgroup.
func (s *Scratch) processes() []int {
	var pids []int
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// A zombie has no program, and is past killing.
		if _, err := os.Readlink(filepath.Join("/proc", entry.Name(), "exe")); err != nil {
			continue
		}
		environ, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "environ"))
		cgroups, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "cgroup"))
		if slices.Contains(strings.Split(string(environ), "\x00"), s.mark()) || strings.Contains(string(cgroups), "/"+s.name()+"/") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (s *Scratch) unmount() error {
	table, err := os.ReadFile("/proc/thread-self/mounts")
	if err != nil {
		return err
	}
	// Later mounts lie on top of earlier ones.
	for _, line := range slices.Backward(strings.Split(string(table), "\n")) {
		fields := strings.Fields(line)
		if len(fields) < 2 || !strings.Contains(fields[1], "/"+s.name()+"/") {
			continue
		}
		err := syscall.Unmount(strings.ReplaceAll(fields[1], `\040`, " "), syscall.MNT_DETACH)
		if err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.ENOENT) {
			return fmt.Errorf("unmount %s: %w", fields[1], err)
		}
	}
	return nil
}

func (s *Scratch) removeCgroups() error {
	roots, _ := filepath.Glob("/sys/fs/cgroup/*/" + s.name()) // version 1 has a tree for each controller
	var groups []string
	for _, root := range append(roots, "/sys/fs/cgroup/"+s.name()) {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				groups = append(groups, path)
			}
			return nil
		})
	}
	deadline := time.Now().Add(patience)
	for _, group := range slices.Backward(groups) {
		// A killed process holds its cgroup until it has finished dying.
		err := syscall.Rmdir(group)
		for errors.Is(err, syscall.EBUSY) && time.Now().Before(deadline) {
			time.Sleep(25 * time.Millisecond)
			err = syscall.Rmdir(group)
		}
		if err != nil && !errors.Is(err, syscall.ENOENT) {
			return fmt.Errorf("remove cgroup %s: %w", group, err)
		}
	}
	return nil
}
