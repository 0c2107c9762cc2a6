package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"serviced/cli/internal/conf"
)

var errNoCluster = errors.New("no cluster is configured")

// location is how to reach a cluster, and where that was learnt.
type location struct {
	conf.Client
	sources     []string
	tokenSource string
	warnings    []string
}

// locate takes each setting from the first that has it: the flag, the file of settings, the environment, the default files.
// named says that the user chose that file, and so expects it to have them all.
func locate(endpoint string, given *conf.Settings, named bool, defaults []string) (*location, error) {
	found := &location{}
	found.add("--endpoint", conf.Client{Endpoints: conf.SplitList(endpoint)})
	inFile, fileErr := given.Client()
	dataDir, dirErr := given.Get(conf.KeyDataDir)
	if err := errors.Join(fileErr, dirErr); err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	found.add(given.Path, inFile)
	if len(found.Missing()) > 0 {
		settings, err := conf.From(given.Getenv)
		if err != nil {
			return nil, fmt.Errorf("read the environment: %w", err)
		}
		found.add("the environment", settings)
	}
	ownFile := filepath.Join(dataDir, conf.AdminFile)
	if dataDir != "" && !slices.Contains(defaults, ownFile) {
		at := 0
		if !named {
			at = slices.Index(defaults, conf.LoginFile()) + 1
		}
		defaults = slices.Insert(slices.Clone(defaults), at, ownFile)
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
		case found.add(path, settings) && named && path != ownFile:
			found.warnings = append(found.warnings, fmt.Sprintf("%s lacks %s, so %s is used", given.Path, strings.Join(lacking, ", "), path))
		}
	}
	if token := strings.TrimSpace(given.Getenv(conf.KeyToken)); token != "" && found.Token != "" && token != found.Token {
		found.warnings = append(found.warnings, fmt.Sprintf(
			"%s in the environment is not used: this command has the rights of the token in %s", conf.KeyToken, found.tokenSource))
	}
	return found, found.check(defaults)
}

// add fills in what is missing, and reports whether that was anything. It
// passes over the settings of another cluster, whose token must not be sent to this one.
func (l *location) add(source string, settings conf.Client) bool {
	if len(l.CA) > 0 && len(settings.CA) > 0 && !bytes.Equal(bytes.TrimSpace(l.CA), bytes.TrimSpace(settings.CA)) {
		return false
	}
	if l.Token == "" {
		l.tokenSource = source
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
		return l.blame(fmt.Errorf("%w, as nothing sets %s: pass --config-file with a copy of a master's %s", errNoCluster, strings.Join(missing, " or "), conf.AdminFile))
	default:
		return fmt.Errorf("%w: there is no %s\n"+
			"Start one with 'serviced dev' or 'serviced server', sign in to one with 'serviced login ADDRESS', or pass --config-file with a copy of a master's %s",
			errNoCluster, strings.Join(defaults, " or "), conf.AdminFile)
	}
}

// blame adds where the settings came from, in case they are the wrong ones.
func (l *location) blame(err error) error {
	return fmt.Errorf("%w\n(The cluster's settings came from %s.)", err, strings.Join(l.sources, " and "))
}
