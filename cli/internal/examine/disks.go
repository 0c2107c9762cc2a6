package examine

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"serviced/domain"
	"serviced/internal/checkup"
	"serviced/internal/diskfile"
)

// diskPatience is for a network mount that hangs.
const diskPatience = time.Second

// measure fills in those that have a path.
func measure(disks []checkup.Disk) []checkup.Disk {
	disks = slices.DeleteFunc(disks, func(d checkup.Disk) bool { return d.Path == "" })
	for i, disk := range disks {
		measured := make(chan checkup.Disk, 1)
		go func() { measured <- measureOne(disk) }()
		select {
		case disks[i] = <-measured:
		case <-time.After(diskPatience):
			disks[i].Problem = "its file system does not answer"
		}
	}
	return disks
}

func measureOne(disk checkup.Disk) checkup.Disk {
	var stat syscall.Statfs_t
	path := disk.Path
	err := syscall.Statfs(path, &stat)
	for errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path) { // a daemon will make it
		path = filepath.Dir(path)
		err = syscall.Statfs(path, &stat)
	}
	if err == nil && errors.Is(unix.Access(path, unix.W_OK), syscall.EROFS) {
		err = syscall.EROFS
	}
	if err != nil {
		disk.Problem = err.Error()
		return disk
	}
	block := domain.Bytes(stat.Bsize)
	disk.Size, disk.Free, disk.Lack = domain.Bytes(stat.Blocks)*block, domain.Bytes(stat.Bavail)*block, diskfile.Lack(path)
	return disk
}
