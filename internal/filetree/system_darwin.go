package filetree

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Here no stamp is trusted, nothing is cloned, and only files and directories have extended attributes.

const (
	noAtime    = 0
	errNoXattr = unix.ENOATTR
	timeOmit   = -2
)

func (d descriptor) stat(name string) (status, error) {
	var s unix.Stat_t
	err := retry(func() error {
		if name == "" {
			return unix.Fstat(int(d), &s)
		}
		return unix.Fstatat(int(d), name, &s, unix.AT_SYMLINK_NOFOLLOW)
	})
	return status{
		kind: kindOf(uint32(s.Mode)), mode: uint32(s.Mode) & 0o7777, uid: s.Uid, gid: s.Gid,
		major: unix.Major(uint64(s.Rdev)), minor: unix.Minor(uint64(s.Rdev)),
		size: s.Size, allocated: s.Blocks * 512, links: uint64(s.Nlink),
		mtime:  instant{s.Mtim.Sec, s.Mtim.Nsec},
		stamp:  stamp{s.Ino, instant{s.Ctim.Sec, s.Ctim.Nsec}},
		device: uint64(s.Dev), mount: uint64(s.Dev),
	}, err
}

func (d descriptor) pin(name string) (descriptor, error) {
	return d.open(name, unix.O_RDONLY|unix.O_NONBLOCK)
}

func (d descriptor) openPinned() (descriptor, error) { return d.dup() }

func (d descriptor) chmod(name string, mode uint32) error {
	return unix.Fchmodat(int(d), name, mode, unix.AT_SYMLINK_NOFOLLOW)
}

func (d descriptor) listXattrs(name string, b []byte) (int, error) {
	if name != "" {
		return 0, unix.ENOTSUP
	}
	return unix.Flistxattr(int(d), b)
}

func (d descriptor) getXattr(_, key string, b []byte) (int, error) {
	return unix.Fgetxattr(int(d), key, b)
}

func (d descriptor) setXattr(name string, x xattr) error {
	if name != "" {
		return unix.ENOTSUP
	}
	return unix.Fsetxattr(int(d), x.name, []byte(x.value), 0)
}

func (d descriptor) removeXattr(_, key string) error { return unix.Fremovexattr(int(d), key) }

func (descriptor) makeSpecial(string, *entry) error {
	return errors.New("FIFOs and devices can be restored only on Linux")
}

func (descriptor) cloneFrom(descriptor) error { return unix.ENOTSUP }

func (d descriptor) syncFileSystem() error {
	if err := unix.Sync(); err != nil {
		return err
	}
	_, err := unix.FcntlInt(uintptr(d), unix.F_FULLFSYNC, 0)
	return err
}

func (d descriptor) fileSystem() (fileSystem, error) {
	var s unix.Statfs_t
	err := unix.Fstatfs(int(d), &s)
	return fileSystem{size: int64(s.Blocks) * int64(s.Bsize), free: int64(s.Bavail) * int64(s.Bsize)}, err
}
