package filetree

import (
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	noAtime    = unix.O_NOATIME
	errNoXattr = unix.ENODATA
	// timeOmit leaves a time as it is.
	timeOmit = unix.UTIME_OMIT
	// noCOWFlag is FS_NOCOW_FL, which chattr +C sets.
	noCOWFlag = 0x00800000
)

// stat describes a name in a directory, or with no name d itself. On NFS it asks the server.
func (d descriptor) stat(name string) (status, error) {
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH | unix.AT_NO_AUTOMOUNT | unix.AT_STATX_FORCE_SYNC
	var x unix.Statx_t
	if err := retry(func() error { return unix.Statx(int(d), name, flags, unix.STATX_BASIC_STATS|unix.STATX_MNT_ID, &x) }); err != nil {
		return status{}, err
	}
	st := status{
		kind: kindOf(uint32(x.Mode)), mode: uint32(x.Mode) & 0o7777, uid: x.Uid, gid: x.Gid,
		major: x.Rdev_major, minor: x.Rdev_minor,
		size: int64(x.Size), allocated: int64(x.Blocks) * 512, links: uint64(x.Nlink),
		mtime:  instant{x.Mtime.Sec, int64(x.Mtime.Nsec)},
		stamp:  stamp{x.Ino, instant{x.Ctime.Sec, int64(x.Ctime.Nsec)}},
		device: unix.Mkdev(x.Dev_major, x.Dev_minor), mount: x.Mnt_id,
	}
	if x.Mask&unix.STATX_MNT_ID == 0 { // before Linux 5.8
		st.mount = st.device
	}
	return st, nil
}

func (d descriptor) procPath() string { return "/proc/self/fd/" + strconv.Itoa(int(d)) }

// pin holds whatever has the name, without opening it: it may have just become a FIFO or a device.
func (d descriptor) pin(name string) (descriptor, error) { return d.open(name, unix.O_PATH) }

// openPinned opens for reading what is known to be a regular file.
func (d descriptor) openPinned() (descriptor, error) {
	f, err := workingDir.openFollowing(d.procPath(), unix.O_RDONLY|noAtime)
	if errors.Is(err, unix.ENOENT) && unix.Access("/proc/self/fd", unix.F_OK) != nil {
		return -1, errors.New("/proc is not mounted")
	}
	return f, err
}

// chmod changes the mode of a name in a directory, unless that is a symlink.
func (d descriptor) chmod(name string, mode uint32) error {
	pinned, err := d.pin(name)
	if err != nil {
		return err
	}
	defer pinned.close()
	if st, err := pinned.stat(""); err != nil {
		return err
	} else if st.kind == kindSymlink {
		return unix.ELOOP
	}
	return unix.Chmod(pinned.procPath(), mode)
}

func (d descriptor) listXattrs(name string, b []byte) (int, error) {
	if name == "" {
		return unix.Flistxattr(int(d), b)
	}
	return unix.Llistxattr(d.procPath()+"/"+name, b)
}

func (d descriptor) getXattr(name, key string, b []byte) (int, error) {
	if name == "" {
		return unix.Fgetxattr(int(d), key, b)
	}
	return unix.Lgetxattr(d.procPath()+"/"+name, key, b)
}

func (d descriptor) setXattr(name string, x xattr) error {
	if name == "" {
		return unix.Fsetxattr(int(d), x.name, []byte(x.value), 0)
	}
	return unix.Lsetxattr(d.procPath()+"/"+name, x.name, []byte(x.value), 0)
}

func (d descriptor) removeXattr(name, key string) error {
	if name == "" {
		return unix.Fremovexattr(int(d), key)
	}
	return unix.Lremovexattr(d.procPath()+"/"+name, key)
}

func (d descriptor) makeSpecial(name string, e *entry) error {
	mode := uint32(unix.S_IFIFO)
	switch e.kind {
	case kindChar:
		mode = unix.S_IFCHR
	case kindBlock:
		mode = unix.S_IFBLK
	}
	return unix.Mknodat(int(d), name, mode|0o600, int(unix.Mkdev(e.major, e.minor)))
}

// cloneFrom makes an empty file share another's blocks.
func (d descriptor) cloneFrom(source descriptor) error {
	err := unix.IoctlFileClone(int(d), int(source))
	if errors.Is(err, unix.EINVAL) {
		// Databases on btrfs often turn copy-on-write off, and both files must agree in that.
		flags, flagsErr := unix.IoctlGetUint32(int(source), unix.FS_IOC_GETFLAGS)
		if flagsErr == nil && unix.IoctlSetPointerInt(int(d), unix.FS_IOC_SETFLAGS, int(flags&noCOWFlag)) == nil {
			return unix.IoctlFileClone(int(d), int(source))
		}
	}
	return err
}

func (d descriptor) syncFileSystem() error {
	if err := unix.Syncfs(int(d)); err != nil {
		return fmt.Errorf("write the file system's cache to disk: %w", err)
	}
	return nil
}

func (d descriptor) fileSystem() (fileSystem, error) {
	const zfsMagic = 0x2fc12fc1
	var s unix.Statfs_t
	if err := retry(func() error { return unix.Fstatfs(int(d), &s) }); err != nil {
		return fileSystem{}, err
	}
	fs := fileSystem{size: int64(s.Blocks) * s.Frsize, free: int64(s.Bavail) * s.Frsize}
	switch uint32(s.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, zfsMagic:
		fs.stamps = true
	case unix.NFS_SUPER_MAGIC:
		fs.stamps, fs.remote = true, true
	}
	return fs, nil
}
