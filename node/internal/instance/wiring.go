package instance

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"serviced/internal/route"
)

// WiringFile is replaced whole, never changed, so a stat tells whether there is news.
func (d Dir) WiringFile() string { return filepath.Join(d.Control(), "wiring.json") }

// APISocket is where the agent takes the container's requests for the API, while its pool allows them.
func (d Dir) APISocket() string { return filepath.Join(d.Control(), "api.sock") }

// WriteWiring tells the supervisor where its connections go. It does not wait for the disk, since an agent
// writes it anew after a reboot. The file names no format, because supervisors of every age must read it.
func (d Dir) WriteWiring(wiring *route.Wiring) error {
	data, err := json.Marshal(wiring)
	if err != nil {
		return err
	}
	temp, err := os.CreateTemp(d.Control(), ".wiring.*")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), d.WiringFile())
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return nil
}

// ReadWiring returns what WriteWiring was last given.
func (d Dir) ReadWiring() (*route.Wiring, error) {
	data, err := os.ReadFile(d.WiringFile())
	if err != nil {
		return nil, err
	}
	var wiring route.Wiring
	if err := json.Unmarshal(data, &wiring); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", d.WiringFile(), err)
	}
	return &wiring, nil
}
