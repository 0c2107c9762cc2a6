package cli

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"serviced/cli/internal/daemon"
	"serviced/internal/format"
)

const flagsFormat format.Version = 1

// recallFlags gives flags that are not set their values of the daemon's last start, so that a restart from
// another shell changes nothing. It returns the function that saves them for the next, less the fleeting ones.
func recallFlags(c *cli.Context, names, fleeting []string) (remember func() error, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	path := filepath.Join(c.String("data-dir"), "flags.json")
	saved := struct{ Flags map[string]string }{Flags: map[string]string{}}
	if err := flagsFormat.ReadFile(path, &saved); err != nil {
		return nil, err
	}
	for _, name := range names {
		if slices.Contains(fleeting, name) {
			delete(saved.Flags, name)
		} else if c.IsSet(name) {
			saved.Flags[name] = fmt.Sprint(c.Value(name))
		} else if value, known := saved.Flags[name]; known {
			if err := c.Set(name, value); err != nil {
				return nil, fmt.Errorf("cannot read %s: %s: %w", path, name, err)
			}
		}
	}
	return func() error { return flagsFormat.WriteFile(path, saved) }, nil
}

func vhostFlags(http, https int) []cli.Flag {
	return []cli.Flag{
		&cli.IntFlag{Name: "http-port", Value: http, Usage: "the `PORT` of virtual hosts over HTTP; 0 turns it off"},
		&cli.IntFlag{Name: "https-port", Value: https, Usage: "the `PORT` of virtual hosts over HTTPS; 0 turns it off"},
	}
}

func gatewayPorts(c *cli.Context) (daemon.Ports, error) {
	if c.IsSet("mesh-port") && c.Int("mesh-port") == 0 {
		return daemon.Ports{}, usageErrorf("--mesh-port cannot be turned off, since other hosts reach this one's instances through it")
	}
	taken := map[int]string{}
	for _, name := range []string{"mesh-port", "http-port", "https-port"} {
		port := c.Int(name)
		if port < 0 || port > math.MaxUint16 {
			return daemon.Ports{}, usageErrorf("--%s: %d is not a port, which is at most %d", name, port, math.MaxUint16)
		}
		if other := taken[port]; other != "" && port != 0 {
			return daemon.Ports{}, usageErrorf("--%s and --%s are both %d, and must differ", other, name, port)
		}
		taken[port] = name
	}
	return daemon.Ports{Mesh: uint16(c.Int("mesh-port")), HTTP: uint16(c.Int("http-port")), HTTPS: uint16(c.Int("https-port"))}, nil
}
