package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"serviced/domain"
	"serviced/node/internal/instance"
)

// tree is where config files go. Names are relative to its top.
type tree interface {
	Mkdir(name string, perm os.FileMode) error
	Chmod(name string, mode os.FileMode) error
	OpenFile(name string, flag int, perm os.FileMode) (*os.File, error)
	Readlink(name string) (string, error)
	Remove(name string) error
	Symlink(target, name string) error
}

// containerTree is a container's whole file system. Unlike an os.Root it follows absolute links, which images are full of.
type containerTree struct{}

func (containerTree) Mkdir(name string, perm os.FileMode) error { return os.Mkdir("/"+name, perm) }
func (containerTree) Chmod(name string, mode os.FileMode) error { return os.Chmod("/"+name, mode) }
func (containerTree) Readlink(name string) (string, error)      { return os.Readlink("/" + name) }
func (containerTree) Remove(name string) error                  { return os.Remove("/" + name) }
func (containerTree) Stat(name string) (os.FileInfo, error)     { return os.Stat("/" + name) }
func (containerTree) Symlink(target, name string) error         { return os.Symlink(target, "/"+name) }
func (containerTree) OpenFile(name string, flag int, perm os.FileMode) (*os.File, error) {
	return os.OpenFile("/"+name, flag, perm)
}

// below turns any path into one that cannot climb out of a tree.
func below(path string) string { return cmp.Or(filepath.Clean("/" + path)[1:], ".") }

func (p *program) writeFiles(files []domain.ConfigFile) error {
	for _, file := range files {
		if err := p.at(file.Filename, func(to place) error { return writeFile(to.tree, to.name, file) }); err != nil {
			return fmt.Errorf("config file %s: %w", file.Filename, err)
		}
	}
	return nil
}

// writeFile writes in place, since some files, such as /etc/hosts, are mount points.
func writeFile(t tree, name string, config domain.ConfigFile) error {
	mode, err := strconv.ParseUint(cmp.Or(strings.TrimSpace(config.Permissions), "0664"), 8, 12)
	if err != nil {
		return fmt.Errorf("its Permissions %q are not an octal mode such as 0644", config.Permissions)
	}
	uid, gid := -1, -1
	if config.Owner != "" {
		owner, err := lookUpUser(config.Owner)
		if err != nil {
			return fmt.Errorf("its Owner: %w", err)
		}
		uid, gid = owner.Uid, owner.Gid
	}
	if err := makeDirs(t, filepath.Dir(name)); err != nil {
		return err
	}
	const flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC | syscall.O_NONBLOCK
	file, err := t.OpenFile(name, flags, 0o600)
	if errors.Is(err, fs.ErrPermission) && t.Chmod(name, 0o600) == nil { // an earlier start left it read-only
		file, err = t.OpenFile(name, flags, 0o600)
	}
	if err != nil {
		return err
	}
	// The content comes last, so that it is never readable by more than the mode allows.
	err = file.Chown(uid, gid)
	if err == nil {
		err = file.Chmod(fileMode(mode))
	}
	if err == nil {
		_, err = file.WriteString(config.Content)
	}
	return errors.Join(err, file.Close())
}

func fileMode(octal uint64) os.FileMode {
	mode := os.FileMode(octal & 0o777)
	for bit, flag := range map[uint64]os.FileMode{0o4000: os.ModeSetuid, 0o2000: os.ModeSetgid, 0o1000: os.ModeSticky} {
		if octal&bit != 0 {
			mode |= flag
		}
	}
	return mode
}

// makeDirs gives the directories that it makes mode 0755, whatever the umask.
func makeDirs(t tree, dir string) error {
	if dir == "." {
		return nil
	}
	if err := makeDirs(t, filepath.Dir(dir)); err != nil {
		return err
	}
	err := t.Mkdir(dir, 0o755)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return t.Chmod(dir, 0o755)
}

var shellName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// profile is a script that restores env in a login shell, as after `su - user -c ...`.
func profile(env []string) domain.ConfigFile {
	var script strings.Builder
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); name != "HOME" && shellName.MatchString(name) {
			fmt.Fprintf(&script, "export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
		}
	}
	return domain.ConfigFile{Filename: instance.ProfileFile, Permissions: "0644", Content: script.String()}
}
