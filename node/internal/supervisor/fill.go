package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"serviced/node/internal/instance"
)

// serveFilling fills a new volume. For an image it runs in a container of that image, where it is
// root whoever the agent is, reads the image's own passwd, and can reach nothing else of the host.
func serveFilling(order string) error {
	var f instance.Filling
	if err := json.Unmarshal([]byte(order), &f); err != nil {
		return err
	}
	if err := os.Chmod(f.Dir, 0o755); err != nil { // as Docker's own volumes
		return err
	}
	if err := fill(f); err != nil {
		return err
	}
	_, err := fmt.Print(instance.FillWord)
	return err
}

func fill(f instance.Filling) error {
	if f.From != "" {
		if err := copyTree(f.From, f.Dir); err != nil {
			return err
		}
	}
	if f.Owner != "" {
		owner, err := lookUpUser(f.Owner)
		if err == nil {
			err = os.Chown(f.Dir, owner.Uid, owner.Gid)
		}
		if err != nil {
			return fmt.Errorf("its Owner %s: %w", f.Owner, err)
		}
	}
	if f.Permission == "" {
		return nil
	}
	mode, err := strconv.ParseUint(strings.TrimSpace(f.Permission), 8, 12)
	if err != nil {
		return fmt.Errorf("its Permission %q is not an octal mode such as 0755", f.Permission)
	}
	return os.Chmod(f.Dir, fileMode(mode))
}

// copyTree copies a directory, if it exists, into an empty one.
func copyTree(from, to string) error {
	from, err := filepath.EvalSymlinks(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is not a directory in the image", from)
	}
	c := copier{top: statOf(info), linked: map[[2]uint64]string{}}
	if err := c.content(from, to); err != nil {
		return err
	}
	return copyAttributes(from, to, info)
}

type copier struct {
	top *syscall.Stat_t
	// linked has the copy of each file with several names, by device and inode.
	linked map[[2]uint64]string
}

func statOf(info fs.FileInfo) *syscall.Stat_t {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stat
}

func (c copier) content(from, to string) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if err := c.entry(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return err
}

func (c copier) entry(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	stat := statOf(info)
	if !info.IsDir() && stat.Nlink > 1 {
		id := [2]uint64{uint64(stat.Dev), stat.Ino} //nolint:unconvert // its type differs by system
		if first, seen := c.linked[id]; seen {
			return os.Link(first, to)
		}
		c.linked[id] = to
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		// What is mounted below, as /proc or the volume itself may be, is not the image's.
		if err = os.Mkdir(to, 0o700); err == nil && stat.Dev == c.top.Dev {
			err = c.content(from, to)
		}
	case fs.ModeSymlink:
		var target string
		if target, err = os.Readlink(from); err == nil {
			err = os.Symlink(target, to)
		}
	case 0:
		err = copyFile(from, to)
	default:
		err = unix.Mknod(to, uint32(stat.Mode), int(stat.Rdev)) //nolint:unconvert // as above
	}
	if err != nil {
		return fmt.Errorf("copy %s: %w", from, err)
	}
	return copyAttributes(from, to, info)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// copyAttributes sets the owner first, since that clears setuid bits and capabilities.
func copyAttributes(from, to string, info fs.FileInfo) error {
	stat := statOf(info)
	err := os.Lchown(to, int(stat.Uid), int(stat.Gid))
	if err == nil && info.Mode().Type() != fs.ModeSymlink {
		err = errors.Join(os.Chmod(to, info.Mode()), copyExtended(from, to))
	}
	if err == nil {
		times := []unix.Timespec{unix.NsecToTimespec(time.Now().UnixNano()), unix.NsecToTimespec(info.ModTime().UnixNano())}
		err = unix.UtimesNanoAt(unix.AT_FDCWD, to, times, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return fmt.Errorf("copy the owner, mode and attributes of %s: %w", from, err)
	}
	return nil
}

// copyExtended leaves out what the volume's file system cannot hold, and the labels of the engine's own storage.
func copyExtended(from, to string) error {
	read := func(call func([]byte) (int, error)) ([]byte, error) {
		size, err := call(nil)
		if err != nil || size == 0 {
			return nil, err
		}
		value := make([]byte, size)
		size, err = call(value)
		return value[:max(size, 0)], err
	}
	names, err := read(func(into []byte) (int, error) { return unix.Llistxattr(from, into) })
	if err != nil && !errors.Is(err, unix.ENOTSUP) {
		return err
	}
	for name := range strings.SplitSeq(string(names), "\x00") {
		if name == "" || strings.HasPrefix(name, "security.") && name != "security.capability" {
			continue
		}
		value, err := read(func(into []byte) (int, error) { return unix.Lgetxattr(from, name, into) })
		if err == nil {
			err = unix.Lsetxattr(to, name, value, 0)
		}
		if err != nil && !errors.Is(err, unix.ENOTSUP) {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
