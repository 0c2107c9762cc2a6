// Package instance defines the files through which an agent and an instance's supervisor talk.
//
// They use files, not a socket, so that either may die and come back with no handshake.
// The agent writes the control directory, which a container sees read-only. The supervisor
// writes the status, which a container sees as a lone mounted file: it can change the content,
// but cannot swap the file for a link, or leave anything that the agent may not remove.
package instance

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Dir is the directory of one assignment.
type Dir string

// Mount is where a container sees its directory.
const Mount Dir = "/.serviced/instance"

// List returns the keys of the instances that have a directory under root.
func List(root string) ([]string, error) {
	entries, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var keys []string
	for _, entry := range entries {
		if entry.IsDir() {
			keys = append(keys, entry.Name())
		}
	}
	return keys, nil
}

// At is the directory of the instance with that key.
func At(root, key string) Dir { return Dir(filepath.Join(root, key)) }

// Join is the path of a file in the directory.
func (d Dir) Join(name string) string { return filepath.Join(string(d), name) }

// Control is the directory that holds the plan and the lease.
func (d Dir) Control() string { return d.Join("control") }

// StatusFile is one of the three files that a container may write.
func (d Dir) StatusFile() string { return d.Join("status") }

// Journal holds the lines that wait for the history. It is mounted like the status.
func (d Dir) Journal() string { return d.Join("journal") }

// Work is the working directory of a process.
func (d Dir) Work() string { return d.Join("work") }

// Output is the log of a process.
func (d Dir) Output() string { return d.Join("output.log") }

// LockFile is locked by the supervisor of a process, so that the kernel can name that supervisor.
func (d Dir) LockFile() string { return d.Join("lock") }

func (d Dir) planFile() string  { return filepath.Join(d.Control(), "plan.json") }
func (d Dir) leaseFile() string { return filepath.Join(d.Control(), "lease") }

// Create makes what a supervisor expects to find, and keeps whatever is there.
func (d Dir) Create() error {
	if err := os.MkdirAll(d.Control(), 0o700); err != nil {
		return err
	}
	if err := syscall.Mkfifo(d.bellFile(), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return &fs.PathError{Op: "mkfifo", Path: d.bellFile(), Err: err}
	}
	for _, path := range []string{d.StatusFile(), d.AnswerFile(), d.Journal()} {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err == nil {
			err = file.Close()
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// Remove deletes the directory, even if a process left parts of it read-only. It follows no link, such as to a volume.
func (d Dir) Remove() error {
	if os.RemoveAll(string(d)) == nil {
		return nil
	}
	if root, err := os.OpenRoot(string(d)); err == nil {
		// Whatever stays locked is named by the error of the second try.
		_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700)
			}
			return nil
		})
		_ = root.Close()
	}
	return os.RemoveAll(string(d))
}
