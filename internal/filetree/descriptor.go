package filetree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	errChanged = errors.New("it changed while it was being read")
	errMount   = errors.New("something is mounted there")
)

// descriptor is an open file or directory. Unlike os.File, it costs no calls to the poller.
type descriptor int

// workingDir is the directory from which callers' paths are opened.
const workingDir = descriptor(unix.AT_FDCWD)

// status is what stat says.
type status struct {
	kind            kind
	mode, uid, gid  uint32
	major, minor    uint32
	size, allocated int64
	links           uint64
	mtime           instant
	stamp           stamp
	device, mount   uint64
}

type fileID struct{ device, inode uint64 }

func (s *status) id() fileID { return fileID{s.device, s.stamp.inode} }

func (s *status) same(o *status) bool {
	return s.id() == o.id() && s.kind == o.kind && s.stamp == o.stamp && s.mtime == o.mtime && s.size == o.size
}

func (s *status) entry(path string) *entry {
	e := &entry{path: path, kind: s.kind, attributes: attributes{mode: s.mode, uid: s.uid, gid: s.gid, mtime: s.mtime}}
	switch s.kind {
	case kindFile:
		e.size = s.size
	case kindChar, kindBlock:
		e.major, e.minor = s.major, s.minor
	}
	return e
}

func kindOf(mode uint32) kind {
	switch mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return kindDir
	case unix.S_IFREG:
		return kindFile
	case unix.S_IFLNK:
		return kindSymlink
	case unix.S_IFIFO:
		return kindFIFO
	case unix.S_IFCHR:
		return kindChar
	case unix.S_IFBLK:
		return kindBlock
	}
	return kindOther
}

// retry repeats a call that a signal interrupted, as happens on network file systems.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (d descriptor) openFollowing(name string, flags int) (descriptor, error) {
	var fd int
	err := retry(func() (err error) {
		fd, err = unix.Openat(int(d), name, flags|unix.O_CLOEXEC, 0o600)
		if errors.Is(err, unix.EPERM) && flags&noAtime != 0 { // only the owner and root may ask for it
			fd, err = unix.Openat(int(d), name, flags&^noAtime|unix.O_CLOEXEC, 0o600)
		}
		return err
	})
	return descriptor(fd), err
}

func (d descriptor) open(name string, flags int) (descriptor, error) {
	return d.openFollowing(name, flags|unix.O_NOFOLLOW)
}

func (d descriptor) create(name string) (descriptor, error) {
	return d.open(name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL)
}

// openTop opens a directory that the caller names. It may be a mount point, but not a symlink.
func openTop(path string) (descriptor, status, error) {
	return workingDir.openAnyDir(filepath.Clean(path))
}

func (d descriptor) openAnyDir(name string) (descriptor, status, error) {
	dir, err := d.open(name, unix.O_RDONLY|unix.O_DIRECTORY|noAtime)
	if err != nil {
		return -1, status{}, err
	}
	st, err := dir.stat("")
	if err != nil {
		dir.close()
		return -1, status{}, err
	}
	return dir, st, nil
}

// openDir opens a directory that must be on the given mount.
func (d descriptor) openDir(name string, mount uint64) (descriptor, status, error) {
	dir, st, err := d.openAnyDir(name)
	if err == nil && st.mount != mount {
		dir.close()
		return -1, st, errMount
	}
	return dir, st, err
}

func (d descriptor) dup() (descriptor, error) {
	fd, err := unix.FcntlInt(uintptr(d), unix.F_DUPFD_CLOEXEC, 0)
	return descriptor(fd), err
}

// close is for a descriptor through which nothing was written.
func (d descriptor) close() { _ = unix.Close(int(d)) }

// closeWritten returns err, or else the write error that NFS may have saved for now.
func (d descriptor) closeWritten(err error) error {
	if closeErr := unix.Close(int(d)); err == nil {
		return closeErr
	}
	return err
}

// verify fails unless the open file is as stat said before.
func (d descriptor) verify(was *status) error {
	st, err := d.stat("")
	if err == nil && !st.same(was) {
		return errChanged
	}
	return err
}

// readAt fills p unless the file ends first.
func (d descriptor) readAt(p []byte, offset int64) (done int, _ error) {
	for done < len(p) {
		n, err := unix.Pread(int(d), p[done:], offset+int64(done))
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return done, err
		}
		done += n
	}
	return done, nil
}

func (d descriptor) writeAt(p []byte, offset int64) error {
	for len(p) > 0 {
		n, err := unix.Pwrite(int(d), p, offset)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return err
		}
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

func (d descriptor) truncate(size int64) error {
	return retry(func() error { return unix.Ftruncate(int(d), size) })
}

// names lists a directory that was just opened, in order.
func (d descriptor) names() ([]string, error) {
	copied, err := d.dup()
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(copied), ".")
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

func (d descriptor) readlink(name string) (string, error) {
	for size := 256; ; size *= 4 {
		buffer := make([]byte, size)
		n, err := unix.Readlinkat(int(d), name, buffer)
		if errors.Is(err, unix.EINVAL) {
			return "", errChanged
		}
		if err != nil {
			return "", err
		}
		if n < size {
			return string(buffer[:n]), nil
		}
	}
}

// sized makes a call that fills a buffer, or given none says how large one must be.
func sized(call func([]byte) (int, error)) (string, error) {
	for {
		size, err := call(nil)
		if err != nil || size == 0 {
			return "", err
		}
		buffer := make([]byte, size)
		if size, err = call(buffer); err == nil {
			return string(buffer[:size]), nil
		} else if !errors.Is(err, unix.ERANGE) {
			return "", err
		}
	}
}

// xattrNames lists those of a name in a directory, or with no name those of d itself.
func (d descriptor) xattrNames(name string) ([]string, error) {
	list, err := sized(func(b []byte) (int, error) { return d.listXattrs(name, b) })
	if err != nil && !errors.Is(err, unix.ENOTSUP) {
		return nil, fmt.Errorf("list extended attributes: %w", err)
	}
	return slices.Sorted(strings.FieldsFuncSeq(list, func(r rune) bool { return r == 0 })), nil
}

func (d descriptor) xattrs(name string) (all []xattr, _ error) {
	keys, err := d.xattrNames(name)
	for _, key := range keys {
		value, err := sized(func(b []byte) (int, error) { return d.getXattr(name, key, b) })
		if errors.Is(err, errNoXattr) {
			continue // NFS lists ACLs that a file does not have
		} else if err != nil {
			return nil, fmt.Errorf("extended attribute %q: %w", key, err)
		}
		all = append(all, xattr{key, value})
	}
	return all, err
}

// elsewhereError is a failure of Scratch or of the store, whose errno says nothing about the directory.
type elsewhereError struct{ error }

func (e elsewhereError) Unwrap() error { return e.error }

// changed reports whether an error means only that somebody changed the directory.
func changed(err error) bool {
	if errors.As(err, new(elsewhereError)) {
		return false
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno == unix.ENOENT || errno == unix.ENOTDIR || errno == unix.ELOOP || errno == unix.ESTALE
	}
	return errors.Is(err, errChanged) || errors.Is(err, errMount)
}
