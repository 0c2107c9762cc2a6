//go:build !linux

package runner

import "golang.org/x/sys/unix"

// syncMount flushes every file system, since only Linux can flush one.
func syncMount(string) error { return unix.Sync() }
