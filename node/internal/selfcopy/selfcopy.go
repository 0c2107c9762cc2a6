// Package selfcopy keeps copies of the running binary for supervisors to run from,
// so that replacing or removing the installed one disturbs no instance.
package selfcopy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

const (
	programName = "serviced"
	loaderName  = "ld.so"
)

// Copy is a directory that holds the binary and all it needs to run.
type Copy struct {
	Name    string // the hash of the binary
	Dir     string
	dynamic bool
}

// Command runs the copy, given where its directory is seen.
func (c Copy) Command(dir string, args ...string) []string {
	argv := append([]string{filepath.Join(dir, programName)}, args...)
	if c.dynamic {
		return append([]string{filepath.Join(dir, loaderName), "--library-path", dir}, argv...)
	}
	return argv
}

// Store is a directory of copies.
type Store struct {
	dir  string
	twin *Store

	mu      sync.Mutex
	current Copy
}

// NewStore returns the store in dir, which need not exist.
func NewStore(dir string) *Store { return &Store{dir: dir} }

// NewTwinStore is NewStore, but links to the files of twin where it can, rather than read and write them again. Twin may be nil.
func NewTwinStore(dir string, twin *Store) *Store { return &Store{dir: dir, twin: twin} }

// Current returns the copy of the running binary, which it makes if need be.
func (s *Store) Current() (Copy, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := os.Stat(filepath.Join(s.current.Dir, programName)); s.current.Name != "" && err == nil {
		return s.current, nil
	}
	made, err := s.install()
	if err != nil {
		return Copy{}, fmt.Errorf("copy the supervisor into %s: %w", s.dir, err)
	}
	s.current = made
	return made, nil
}

// Collect removes the copies of other builds, except those that inUse names. It asks only if there are any.
func (s *Store) Collect(inUse func() map[string]bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.Name == "" {
		return nil
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil || len(entries) <= 1 {
		return err
	}
	keep := inUse()
	for _, entry := range entries {
		if name := entry.Name(); name != s.current.Name && !keep[name] {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, name)))
		}
	}
	return err
}

func (s *Store) install() (Copy, error) {
	files, err := ownFiles()
	if err != nil {
		return Copy{}, err
	}
	var shared Copy
	if s.twin != nil {
		shared, _ = s.twin.Current() // without it this store makes its own
	}
	name := shared.Name
	if name == "" {
		if name, err = hashOf(files[programName]); err != nil {
			return Copy{}, err
		}
	}
	made := Copy{Name: name, Dir: filepath.Join(s.dir, name), dynamic: files[loaderName] != ""}
	if _, err := os.Stat(filepath.Join(made.Dir, programName)); !errors.Is(err, fs.ErrNotExist) {
		return made, err
	}

	partial := made.Dir + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.RemoveAll(made.Dir), os.MkdirAll(partial, 0o755)); err != nil {
		return Copy{}, err
	}
	if err := os.Chmod(partial, 0o755); err != nil { // whatever the umask, for the built-in worker's user
		return Copy{}, err
	}
	for name, source := range files {
		target := filepath.Join(partial, name)
		if shared.Dir != "" && os.Link(filepath.Join(shared.Dir, name), target) == nil {
			continue
		}
		if err := copyProgram(target, source); err != nil {
			return Copy{}, errors.Join(err, os.RemoveAll(partial))
		}
	}
	return made, os.Rename(partial, made.Dir)
}

func hashOf(program string) (string, error) {
	hash := sha256.New()
	err := copyFrom(hash, program)
	return hex.EncodeToString(hash.Sum(nil)[:12]), err
}

func copyProgram(target, source string) error {
	if err := writeProgram(target, source); err != nil {
		return err
	}
	file, err := os.Open(target)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func writeProgram(target, source string) error {
	// A child forked now would hold the file open for writing, and running it would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	return errors.Join(copyFrom(file, source), file.Chmod(0o755), file.Close())
}

func copyFrom(w io.Writer, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return errors.Join(err, file.Close())
}
