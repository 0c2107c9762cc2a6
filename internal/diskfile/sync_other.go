//go:build !linux

package diskfile

import "syscall"

// SyncFileSystem flushes every file system, since only Linux can flush one.
func SyncFileSystem(string) error { return syscall.Sync() }
