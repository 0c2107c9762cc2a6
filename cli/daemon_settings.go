package cli

import (
	"fmt"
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
		options, err := applyOptions(c, settings)
		if err != nil {
			return err
		}
		done, err := applySettings(c, settings, func() conf.Role { return daemonRoles(c) })
		if err == nil {
			err = settings.Export()
		}
		if err != nil {
			return err
		}
		for _, flag := range options {
			done.origins[flag] = conf.KeyOptions
		}
		for _, text := range slices.Concat([]string{warning}, done.warnings, settings.Idle(nearest)) {
			if text != "" {
				fmt.Fprintln(c.App.ErrWriter, "warning:", escape(text))
			}
		}
		return done.blame(run(c, append(done.fleeting, options...)))
	}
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
	for _, flag := range slices.Sorted(maps.Keys(a.origins)) {
		if slices.Contains(named, dashed(flag)) {
			err = fmt.Errorf("%w\n(%s came from %s.)", err, dashed(flag), a.origins[flag])
		}
	}
	return err
}

// warnOfIdleFlags is for flags that concern a role which the daemon lacks.
func warnOfIdleFlags(c *cli.Context, flags ...string) {
	for _, flag := range flags {
		if c.IsSet(flag) {
			fmt.Fprintf(c.App.ErrWriter, "warning: %s does nothing for %s\n", dashed(flag), describeRoles(daemonRoles(c)))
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
