package filetree

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// cursor keeps open the way from the top directory down to one below it.
type cursor struct {
	mount uint64
	path  string
	// open starts with the top, which the cursor does not own.
	open []descriptor
}

// at returns a directory, which stays open until the cursor leaves it.
func (c *cursor) at(path string) (descriptor, error) {
	for !within(path, c.path) {
		c.path, _ = splitPath(c.path)
		c.open[len(c.open)-1].close()
		c.open = c.open[:len(c.open)-1]
	}
	for c.path != path {
		start := len(c.path)
		if start > 0 {
			start++
		}
		name, _, _ := strings.Cut(path[start:], "/")
		dir, _, err := c.open[len(c.open)-1].openDir(name, c.mount)
		if err != nil {
			return -1, err
		}
		c.path, c.open = path[:start+len(name)], append(c.open, dir)
	}
	return c.open[len(c.open)-1], nil
}

func (c *cursor) parentOf(path string) (dir descriptor, name string, err error) {
	parent, name := splitPath(path)
	dir, err = c.at(parent)
	return dir, name, err
}

func (c *cursor) close() { _, _ = c.at("") } // going up cannot fail

// unlock lets an owner who is not root work on a file or in a directory, whatever its mode.
func (d descriptor) unlock(name string) error {
	if os.Geteuid() == 0 {
		return nil
	}
	return d.chmod(name, 0o700)
}

// removeAll removes a name and all under it, but stops at a mount.
func (d descriptor) removeAll(name string, mount uint64) error {
	st, err := d.stat(name)
	switch {
	case err != nil:
		return err
	case st.mount != mount:
		return errMount
	case st.kind != kindDir:
		return unix.Unlinkat(int(d), name, 0)
	}
	if err := d.unlock(name); err != nil {
		return err
	}
	dir, _, err := d.openDir(name, mount)
	if err != nil {
		return err
	}
	defer dir.close()
	names, err := dir.names()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := dir.removeAll(name, mount); err != nil {
			return err
		}
	}
	return unix.Unlinkat(int(d), name, unix.AT_REMOVEDIR)
}

// setAttributes gives a name in d its attributes. If it is open, self is its descriptor, and otherwise -1.
// The order matters: a new owner clears capabilities and set-ID bits, and an ACL changes the mode.
func (d descriptor) setAttributes(name string, self descriptor, e *entry) error {
	holder, held := d, name
	var err error
	if self >= 0 {
		holder, held = self, ""
		err = unix.Fchown(int(self), int(e.uid), int(e.gid))
	} else {
		err = unix.Fchownat(int(d), name, int(e.uid), int(e.gid), unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return fmt.Errorf("give it to user %d and group %d: %w", e.uid, e.gid, explain(err))
	}
	if err := holder.setXattrs(held, e.xattrs); err != nil {
		return err
	}
	// Time comes before mode, which may close the way to the top directory's ".".
	times := []unix.Timespec{{Nsec: timeOmit}, {}}
	if times[1], err = unix.TimeToTimespec(e.mtime.time()); err == nil {
		err = unix.UtimesNanoAt(int(d), name, times, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return fmt.Errorf("set its time: %w", err)
	}
	if self >= 0 {
		err = unix.Fchmod(int(self), e.mode)
	} else if e.kind != kindSymlink {
		err = d.chmod(name, e.mode)
	}
	if err != nil {
		return fmt.Errorf("set its mode: %w", err)
	}
	return nil
}

// setXattrs also removes the others, such as an ACL that came from the directory.
func (d descriptor) setXattrs(name string, want []xattr) error {
	have, err := d.xattrNames(name)
	if err != nil {
		return err
	}
	for _, key := range have {
		if slices.ContainsFunc(want, func(x xattr) bool { return x.name == key }) {
			continue
		}
		if err := d.removeXattr(name, key); err != nil && !errors.Is(err, errNoXattr) && !systemLabel(key) {
			return fmt.Errorf("remove extended attribute %q: %w", key, explain(err))
		}
	}
	// Backwards, user.* comes before the ACL that may take away the right to set it.
	for _, x := range slices.Backward(want) {
		if err := d.setXattr(name, x); err != nil && !systemLabel(x.name) {
			return fmt.Errorf("set extended attribute %q: %w", x.name, explain(err))
		}
	}
	return nil
}

// systemLabel reports whether an attribute is one that a host gives by its own policy, and may refuse to change.
func systemLabel(key string) bool {
	return key == "security.selinux" || key == "system.nfs4_acl" || key == "com.apple.provenance"
}

func explain(err error) error {
	if errors.Is(err, unix.EPERM) && os.Geteuid() != 0 {
		return fmt.Errorf("%w; only an agent that runs as root can do that", err)
	}
	return err
}
