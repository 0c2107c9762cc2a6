//go:build !linux

package volume

import "syscall"

func blockSize(stat *syscall.Statfs_t) int64 { return int64(stat.Bsize) }

func syncDisk(string) error { return syscall.Sync() }

func hasReflinks(string) bool { return false }
