package volume

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func blockSize(stat *syscall.Statfs_t) int64 { return stat.Frsize }

// hasReflinks tries one between two files that have no names.
func hasReflinks(dir string) bool {
	var files [2]int
	for i := range files {
		fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return false
		}
		defer unix.Close(fd)
		files[i] = fd
	}
	return unix.IoctlFileClone(files[0], files[1]) == nil
}
