package diskfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// SyncFileSystem puts on disk all of the file system that holds path.
func SyncFileSystem(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("syncfs", unix.Syncfs(int(dir.Fd()))), dir.Close())
}
