package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"serviced/cli/internal/conf"
)

// location is how to reach a cluster, and where that was learnt.
type location struct {
	conf.Client
	sources []string
	warning string
}

// locate takes each setting from the first that has it: the flag, the named file, the environment, the default files.
func locate(endpoint, file string, getenv func(string) string, defaults []string) (*location, error) {
	found := &location{}
	found.add("--endpoint", conf.Client{Endpoints: conf.SplitList(endpoint)})
	if file != "" {
		settings, err := conf.Read(file)
		if err != nil {
			return nil, fmt.Errorf("read the configuration: %w", err)
		}
		found.add(file, settings)
	}
	if len(found.Missing()) > 0 {
		settings, err := conf.From(getenv)
		if err != nil {
			return nil, fmt.Errorf("read the environment: %w", err)
		}
		found.add("the environment", settings)
	}
	for _, path := range defaults {
		lacking := found.Missing()
		if len(lacking) == 0 {
			break
		}
		settings, err := conf.Read(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case errors.Is(err, fs.ErrPermission):
			return nil, fmt.Errorf("%w\nSign in with 'serviced login ADDRESS', run this as the file's owner, or pass --config-file with a copy of it", err)
		case err != nil:
			return nil, fmt.Errorf("read the configuration: %w", err)
		case found.add(path, settings) && file != "":
			found.warning = fmt.Sprintf("%s lacks %s, so %s is used", file, strings.Join(lacking, ", "), path)
		}
	}
	return found, found.check(defaults)
}

// add fills in what is missing, and reports whether that was anything. It
// passes over the settings of another cluster, whose token must not be sent to this one.
func (l *location) add(source string, settings conf.Client) bool {
	if len(l.CA) > 0 && len(settings.CA) > 0 && !bytes.Equal(bytes.TrimSpace(l.CA), bytes.TrimSpace(settings.CA)) {
		return false
	}
	before := len(l.Missing())
	if l.Client = l.Or(settings); len(l.Missing()) == before {
		return false
	}
	l.sources = append(l.sources, source)
	return true
}

func (l *location) check(defaults []string) error {
	switch missing := l.Missing(); {
	case len(missing) == 0:
		return nil
	case len(l.sources) > 0:
		return l.blame(fmt.Errorf("nothing sets %s: pass --config-file with a copy of a master's %s", strings.Join(missing, " or "), conf.AdminFile))
	default:
		return fmt.Errorf("no cluster is configured: there is no %s\n"+
			"Start one with 'serviced dev' or 'serviced server', sign in to one with 'serviced login ADDRESS', or pass --config-file with a copy of a master's %s",
			strings.Join(defaults, " or "), conf.AdminFile)
	}
}

// blame adds where the settings came from, in case they are the wrong ones.
func (l *location) blame(err error) error {
	return fmt.Errorf("%w\n(The cluster's settings came from %s.)", err, strings.Join(l.sources, " and "))
}
