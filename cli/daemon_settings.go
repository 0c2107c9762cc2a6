package cli

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/cli/internal/conf"
)

// configured makes a daemon's action, which finds its settings as flags. fleeting are those of them that it is not to remember.
func configured(run func(c *cli.Context, fleeting []string) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		settings, warning, err := loadSettings(c)
		if err != nil {
			return err
		}
		done, err := applyToDaemon(c, settings)
		if err == nil {
			err = settings.Export()
		}
		if err != nil {
			return err
		}
		for _, text := range slices.Concat([]string{warning}, done.warnings, settings.Idle(nearest)) {
			if text != "" {
				fmt.Fprintln(c.App.ErrWriter, "warning:", escape(text))
			}
		}
		return done.blame(run(c, done.fleeting))
	}
}

// applyToDaemon sets the flags that the command line lacks, from SERVICED_OPTS and then from the other settings.
func applyToDaemon(c *cli.Context, settings *conf.Settings) (applied, error) {
	options, err := applyOptions(c, settings)
	if err != nil {
		return applied{}, err
	}
	done, err := applySettings(c, settings, func() conf.Role { return daemonRoles(c) })
	for _, name := range options {
		done.origins[name] = conf.KeyOptions
	}
	done.fleeting = append(done.fleeting, options...)
	return done, err
}

// rehearseServer finds the values that `serviced server` would refuse, and starts nothing. A file that this user may not read is no fault.
func rehearseServer(parent *cli.Context, settings *conf.Settings) error {
	command, flags := serverCommand(), flag.NewFlagSet("server", flag.ContinueOnError)
	for _, f := range command.Flags {
		if err := f.Apply(flags); err != nil {
			return err
		}
	}
	c := cli.NewContext(parent.App, flags, nil)
	c.Command = command
	done, err := applyToDaemon(c, settings)
	if err != nil {
		return err
	}
	_, masterErr := masterOptions(c)
	_, hostErr := hostOptions(c)
	faults := slices.DeleteFunc([]error{masterErr, hostErr}, func(err error) bool { return errors.Is(err, fs.ErrPermission) })
	return done.blame(errors.Join(faults...))
}

func daemonRoles(c *cli.Context) conf.Role {
	switch {
	case c.Command.Name == "dev":
		return conf.ForDev
	case !c.Bool("master"):
		return conf.ForAgent
	case c.Bool("no-agent"):
		return conf.ForMaster
	default:
		return conf.ForMaster | conf.ForAgent
	}
}

func describeRoles(roles conf.Role) string {
	switch roles {
	case conf.ForDev:
		return "`serviced dev`"
	case conf.ForAgent:
		return "a machine that is only an agent"
	case conf.ForMaster:
		return "a master that has no agent"
	default:
		return "`serviced server`"
	}
}

// applyOptions sets the flags in SERVICED_OPTS that the command line lacks, and names them.
func applyOptions(c *cli.Context, settings *conf.Settings) (flags []string, err error) {
	text, err := settings.Get(conf.KeyOptions)
	if err != nil || daemonRoles(c) == conf.ForDev {
		return nil, err
	}
	line, err := parseLine(&cli.Command{Flags: c.Command.Flags}, strings.Fields(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %s", conf.KeyOptions, err.Error()) // the fault is not the command line's
	}
	for _, given := range line.flags {
		if c.IsSet(given.name()) && !slices.Contains(flags, given.name()) {
			continue
		}
		if !given.hasValue {
			given.value = "true"
		}
		if c.Set(given.name(), given.value) != nil {
			return nil, fmt.Errorf("%s: %q is no value for %s", conf.KeyOptions, given.value, given.typed)
		}
		flags = append(flags, given.name())
	}
	return flags, nil
}

// blame says where the flags that an error names were set, since nobody typed them.
func (a applied) blame(err error) error {
	if err == nil {
		return nil
	}
	named := regexp.MustCompile(`--[a-z-]+`).FindAllString(err.Error(), -1)
	for _, name := range slices.Sorted(maps.Keys(a.origins)) {
		if slices.Contains(named, dashed(name)) {
			err = fmt.Errorf("%w\n(%s came from %s.)", err, dashed(name), a.origins[name])
		}
	}
	return err
}

// warnOfIdleFlags is for flags that concern a role which the daemon lacks.
func warnOfIdleFlags(c *cli.Context, flags ...string) {
	for _, name := range flags {
		if c.IsSet(name) {
			fmt.Fprintf(c.App.ErrWriter, "warning: %s does nothing for %s\n", dashed(name), describeRoles(daemonRoles(c)))
		}
	}
}

// isFoundUnasked reports whether a command with no flags would call the master at that address.
func isFoundUnasked(c *cli.Context, address string) bool {
	settings, _, err := readSettings(os.Getenv(conf.KeyFile), extensionsOf(c.Context).systemFile)
	if err != nil {
		return false
	}
	found, err := locate("", settings, false, conf.DefaultFiles())
	return err == nil && slices.Contains(found.Endpoints, address)
}
