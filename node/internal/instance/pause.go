package instance

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

func (d Dir) pauseFile() string { return filepath.Join(d.Control(), "paused") }

// AskPause tells the supervisor whether its command should be paused.
func (d Dir) AskPause(paused bool) (err error) {
	if paused {
		err = os.WriteFile(d.pauseFile(), nil, 0o600)
	} else if err = os.Remove(d.pauseFile()); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err == nil {
		_, err = d.Ring()
	}
	return err
}

// PauseAsked returns what AskPause was last told.
func (d Dir) PauseAsked() (bool, error) {
	_, err := os.Stat(d.pauseFile())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
