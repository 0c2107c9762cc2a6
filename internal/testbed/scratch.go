package testbed

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	scratchPrefix = "serviced-testbed-"
	ownerVariable = "TESTBED_OWNER"
)

// A Scratch is a temporary directory that owns the processes, mounts and
// cgroups made under its name. Its maker holds a lock on it, so one that can
// be locked was left by a run that was killed.
type Scratch struct {
	path string
	lock *os.File
}

// NewScratch makes a scratch directory, after sweeping away abandoned ones.
func NewScratch() (*Scratch, error) {
	sweep()
	id := strings.ToLower(rand.Text()[:10])
	path := filepath.Join(os.TempDir(), scratchPrefix+id)
	// It gets the name that a sweep looks for only once it is locked.
	unlocked := filepath.Join(os.TempDir(), "."+scratchPrefix+id)
	if err := os.Mkdir(unlocked, 0o755); err != nil {
		return nil, err
	}
	s, err := lockScratch(unlocked)
	if err != nil {
		return nil, errors.Join(err, os.Remove(unlocked))
	}
	if err := os.Rename(unlocked, path); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.path = path
	return s, nil
}

func lockScratch(path string) (*Scratch, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), dir.Close())
	}
	return &Scratch{path: path, lock: dir}, nil
}

// sweep removes this user's abandoned scratch directories. One that resists is
// left to the next sweep, since it is no fault of the present run.
func sweep() {
	paths, _ := filepath.Glob(filepath.Join(os.TempDir(), scratchPrefix+strings.Repeat("?", 10)))
	for _, path := range paths {
		info, err := os.Lstat(path)
		if err != nil {
			continue
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() {
			continue
		}
		if s, err := lockScratch(path); err == nil {
			_ = s.Close()
		}
	}
}

// Path returns the directory, or a path under it.
func (s *Scratch) Path(elem ...string) string {
	return filepath.Join(append([]string{s.path}, elem...)...)
}

func (s *Scratch) name() string { return filepath.Base(s.path) }

func (s *Scratch) mark() string { return ownerVariable + "=" + s.name() }

// Command is exec.Command for a program that the scratch owns, as it does all
// descendants that keep their environment. Add variables by appending to Env.
func (s *Scratch) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), s.mark(), "SERVICED_CONFIG_FILE="+os.DevNull) // never the machine's own settings
	return cmd
}

// Close kills the processes that the scratch owns, and removes the directory.
func (s *Scratch) Close() error {
	defer s.lock.Close()
	if err := s.release(); err != nil {
		return fmt.Errorf("clear %s: %w", s.path, err)
	}
	return os.RemoveAll(s.path)
}
