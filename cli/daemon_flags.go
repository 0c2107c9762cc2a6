package cli

import (
	"fmt"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"serviced/internal/format"
)

const flagsFormat format.Version = 1

// recallFlags gives flags that are not set their values of the daemon's last start, so that a restart from
// another shell changes nothing. It returns the function that saves them for the next.
func recallFlags(c *cli.Context, names []string) (remember func() error, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	path := filepath.Join(c.String("data-dir"), "flags.json")
	saved := struct{ Flags map[string]string }{Flags: map[string]string{}}
	if err := flagsFormat.ReadFile(path, &saved); err != nil {
		return nil, err
	}
	for _, name := range names {
		if c.IsSet(name) {
			saved.Flags[name] = fmt.Sprint(c.Value(name))
		} else if value, known := saved.Flags[name]; known {
			if err := c.Set(name, value); err != nil {
				return nil, fmt.Errorf("cannot read %s: %s: %w", path, name, err)
			}
		}
	}
	return func() error { return flagsFormat.WriteFile(path, saved) }, nil
}
