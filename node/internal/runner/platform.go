package runner

import (
	"log/slog"

	"github.com/fsnotify/fsnotify"

	"serviced/node/internal/driver"
	"serviced/node/internal/driver/docker"
	"serviced/node/internal/instance"
	"serviced/node/internal/machine"
)

// Platform is what a runner takes from the machine under it, apart from files.
type Platform struct {
	Clock instance.Clock
	Facts machine.Facts
	// Containers opens the engine's driver, for instances whose directories lie under root.
	Containers func(root string) (driver.Driver, error)
	WatchFiles func() (*FileWatcher, error)
}

// FileWatcher tells of changes to the files that were added to it.
type FileWatcher struct {
	Events      <-chan fsnotify.Event
	Errors      <-chan error
	Add, Remove func(path string) error
	Close       func() error
}

func thisMachine(cfg Config, log *slog.Logger) (*Platform, error) {
	clock, err := instance.NewClock()
	if err != nil {
		return nil, err
	}
	facts, err := machine.Measure()
	if err != nil {
		return nil, err
	}
	containers := func(root string) (driver.Driver, error) {
		d, err := docker.New(cfg.ClusterID, cfg.HostID, root, log)
		if err != nil {
			return nil, err
		}
		d.Peers, d.Options = cfg.Images, cfg.Containers
		return d, nil
	}
	return &Platform{Clock: clock, Facts: facts, Containers: containers, WatchFiles: watchFiles}, nil
}

func watchFiles() (*FileWatcher, error) {
	w, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	return &FileWatcher{Events: w.Events, Errors: w.Errors, Add: w.Add, Remove: w.Remove, Close: w.Close}, nil
}
