//go:build !linux

package volume

import "syscall"

func blockSize(stat *syscall.Statfs_t) int64 { return int64(stat.Bsize) }

func hasReflinks(string) bool { return false }
