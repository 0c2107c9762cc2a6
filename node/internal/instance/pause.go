package instance

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

func (d Dir) pauseFile() string { return filepath.Join(d.Control(), "paused") }

// AskPause tells the supervisor whether its command should be paused.
func (d Dir) AskPause(paused bool) error {
	if paused {
		return os.WriteFile(d.pauseFile(), nil, 0o600)
	}
	if err := os.Remove(d.pauseFile()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// PauseAsked returns what AskPause was last told.
func (d Dir) PauseAsked() (bool, error) {
	_, err := os.Stat(d.pauseFile())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
