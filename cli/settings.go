package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/cli/internal/conf"
)

// withSystemFile has commands read the machine's settings. Only Main gives it, so that callers of Run do not depend on the machine.
func withSystemFile(path string) Option {
	return func(e *extensions) error {
		e.systemFile = path
		return nil
	}
}

// loadSettings reads a command's settings.
func loadSettings(c *cli.Context) (_ *conf.Settings, warning string, err error) {
	if c.IsSet("config-file") && c.String("config-file") == "" {
		return nil, "", usageErrorf("--config-file is empty")
	}
	system := extensionsOf(c.Context).systemFile
	if c.Command.Name == "dev" { // it must stay out of the way of the machine's own daemon
		system = ""
	}
	return readSettings(cmp.Or(c.String("config-file"), os.Getenv(conf.KeyFile)), system)
}

// readSettings reads the file that was named, or else the machine's. If that is there but not this user's to read, it is passed over with a warning.
func readSettings(named, system string) (_ *conf.Settings, warning string, err error) {
	settings, err := conf.Load(cmp.Or(named, system), os.LookupEnv)
	if denied := errors.Is(err, fs.ErrPermission); named == "" && (denied || errors.Is(err, fs.ErrNotExist)) {
		if denied {
			warning = "this user may not read " + system + ", so its settings are not used"
		}
		settings, err = conf.Load("", os.LookupEnv)
	}
	if err != nil {
		return nil, "", fmt.Errorf("read the configuration: %w", err)
	}
	return settings, warning, nil
}

// findCluster also gives the command's flags their settings, and the session those that it has no flag for.
func (s *session) findCluster() (*location, error) {
	settings, _, err := loadSettings(s.Context)
	if err != nil {
		return nil, err
	}
	_, flagErr := applySettings(s.Context, settings, func() conf.Role { return conf.ForCLI })
	ascii, err := settings.Get(conf.KeyTreeASCII)
	if err := errors.Join(flagErr, err); err != nil {
		return nil, err
	}
	s.asciiTrees = ascii == "true"
	return locate(s.String("endpoint"), settings, s.IsSet("config-file"), conf.DefaultFiles())
}

// adoptSettings is for a command that looks at what this machine's daemon does.
// It gives the flags that it shares with the daemon their settings, and takes on the same environment.
func adoptSettings(c *cli.Context) error {
	settings, _, err := loadSettings(c)
	if err != nil {
		return err
	}
	if _, err = applySettings(c, settings, func() conf.Role { return conf.ForMaster | conf.ForAgent }); err != nil {
		return err
	}
	return settings.Export()
}

func hasFlag(command *cli.Command, name string) bool {
	return slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool { return slices.Contains(flag.Names(), name) })
}

// applied is what became of the settings.
type applied struct {
	// origins names the setting from which each flag has its value.
	origins map[string]string
	// fleeting are the flags not to remember, since the file will say again, or the default was asked for.
	fleeting []string
	warnings []string
}

// applySettings sets the flags that are not set yet. roles is asked anew for each, since the first decide it.
func applySettings(c *cli.Context, settings *conf.Settings, roles func() conf.Role) (applied, error) {
	done := applied{origins: map[string]string{}}
	for _, choice := range settings.Choices() {
		switch empty := choice.Value == "" && choice.Fault == nil; {
		case choice.For&roles() == 0:
			if !empty && choice.For != conf.ForCLI {
				done.warnings = append(done.warnings, choice.Origin+" does nothing for "+describeRoles(roles()))
			}
			continue
		case !hasFlag(c.Command, choice.Flag) || c.IsSet(choice.Flag):
			continue
		case choice.Fault != nil:
			return done, choice.Fault
		case empty && choice.Flag != "join": // an empty token must not make a new cluster
			done.fleeting = append(done.fleeting, choice.Flag)
			continue
		case choice.InFile:
			done.fleeting = append(done.fleeting, choice.Flag)
		}
		if err := c.Set(choice.Flag, choice.Value); err != nil {
			return done, fmt.Errorf("%s: %q is no value for %s", choice.Origin, choice.Value, dashed(choice.Flag))
		}
		done.origins[choice.Flag] = choice.Origin
		for _, other := range choice.Overrides {
			done.warnings = append(done.warnings, other+" does nothing beside "+choice.Origin)
		}
	}
	return done, nil
}

func configCommand() *cli.Command {
	return &cli.Command{
		Name:  "config",
		Usage: "Show this machine's settings",
		Description: "Each comes from " + conf.SystemFile + " or the --config-file, then from the environment, and then from its default.\n" +
			"Secrets are hidden. Flags that a daemon was given, even in SERVICED_OPTS, or that it remembers, do not show in the values.",
		Flags:  []cli.Flag{jsonFlag()},
		Action: local(showSettings),
	}
}

func showSettings(s *session) error {
	settings, warning, err := loadSettings(s.Context)
	if err != nil {
		return err
	}
	if warning != "" {
		s.warn(warning)
	}
	s.warn(settings.Idle(nearest)...)
	shown, err := settings.Shown()
	if err != nil {
		return err
	}
	if err := rehearseServer(s.Context, settings); err != nil { // only a warning, since flags may yet mend it
		s.warn("with these settings alone a daemon would not start: " + strings.ReplaceAll(err.Error(), "\n", " "))
	}
	if s.IsSet("endpoint") {
		shown[conf.KeyEndpoint] = s.String("endpoint")
	}
	if s.Bool("json") {
		return s.printJSON(shown)
	}
	var lines []string
	for key, value := range shown {
		lines = append(lines, key+"="+value)
	}
	slices.Sort(lines)
	for _, line := range lines {
		s.linef("%s", line)
	}
	return nil
}
