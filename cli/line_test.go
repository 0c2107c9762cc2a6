package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"
)

// outcome is all that a command left behind.
type outcome struct {
	code           int
	stdout, stderr string
}

func runCommand(t *testing.T, root *cli.Command, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	code := run(t.Context(), root, append([]string{"serviced"}, args...), strings.NewReader(""), &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

// echoing has one command, which prints what it was given.
func echoing() *cli.Command {
	return &cli.Command{
		Name:  "serviced",
		Flags: []cli.Flag{&cli.StringFlag{Name: "global"}},
		Subcommands: []*cli.Command{{Name: "group", Subcommands: []*cli.Command{{
			Name: "echo", Aliases: []string{"e"}, ArgsUsage: "FIRST [REST...]",
			Flags: []cli.Flag{
				&cli.BoolFlag{Name: "dry-run", Aliases: []string{"n"}},
				&cli.IntFlag{Name: "count"},
				&cli.StringSliceFlag{Name: "map", KeepSpace: true},
			},
			Action: func(c *cli.Context) error {
				_, err := fmt.Fprintf(c.App.Writer, "%q %v %d %q %q", c.String("global"), c.Bool("dry-run"), c.Int("count"), c.StringSlice("map"), c.Args().Slice())
				return err
			},
		}}}},
	}
}

func TestFlagsGoAnywhere(t *testing.T) {
	for line, want := range map[string]string{
		"group echo a --dry-run":                     `"" true 0 [] ["a"]`,
		"-n group e a -dry-run b --global g":         `"g" true 0 [] ["a" "b"]`,
		"--global=g group echo --dry-run=false a":    `"g" false 0 [] ["a"]`,
		"group --global echo echo --count -1 -5s -":  `"echo" false -1 [] ["-5s" "-"]`,
		"group echo -map a,b x --map=c=d, --map -x":  `"" false 0 ["a,b" "c=d," "-x"] ["x"]`,
		"group echo help h":                          `"" false 0 [] ["help" "h"]`,
		"group echo --count 2 -- --dry-run -h -- -x": `"" false 2 [] ["--dry-run" "-h" "--" "-x"]`,
	} {
		assert.Equal(t, outcome{stdout: want}, runCommand(t, echoing(), strings.Fields(line)...), line)
	}
}

func TestABadValueIsWrongUsage(t *testing.T) {
	for line, want := range map[string]string{
		"group echo a --count x":         `invalid value "x"`,
		"group echo a --dry-run=perhaps": `invalid boolean value "perhaps"`,
		"group echo a --map --dry-run":   "--map needs a value",
	} {
		got := runCommand(t, echoing(), strings.Fields(line)...)
		assert.Equal(t, exitUsage, got.code, line)
		assert.Contains(t, got.stderr, want)
		assert.Empty(t, got.stdout)
	}
}

func TestAnErrorWithAnExitCodeIsOnlyAFailure(t *testing.T) {
	root := &cli.Command{Name: "serviced", Subcommands: []*cli.Command{{
		Name:   "fail",
		Action: func(c *cli.Context) error { return exec.CommandContext(c.Context, "sh", "-c", "exit 7").Run() },
	}}}
	assert.Equal(t, outcome{code: exitFailure, stderr: "serviced: exit status 7\n"}, runCommand(t, root, "fail"))
}

func TestWrongUsageSaysWhatIsWrong(t *testing.T) {
	for line, want := range map[string]string{
		"":                          "Commands:",
		"pool":                      "set-conn-timeout",
		"servce list":               `did you mean "service"?`,
		"pool frobnicate":           "the commands are list, add,",
		"help nothing":              `unknown command "nothing"`,
		"--version":                 "did you mean 'serviced version'?",
		"status now":                `unexpected argument "now"`,
		"status --jsno":             "did you mean --json?",
		"service stop":              "SERVICE is missing",
		"service stop web --dry":    "unknown flag --dry",
		"service remove a b":        `unexpected argument "b"`,
		"service add n image cmd":   "--parent-id is required",
		"template deploy t p":       "DEPLOYMENT is missing\nUsage: serviced template deploy TEMPLATE POOL DEPLOYMENT [flags]",
		"template compile . --map":  "--map needs a value",
		"template compile . -map a": `"a" is not OLD,NEW`,
		"status --config-file=":     "--config-file is empty",
	} {
		got := runCommand(t, rootCommand(), strings.Fields(line)...)
		assert.Equal(t, exitUsage, got.code, line)
		assert.Contains(t, got.stderr, want, line)
		assert.Empty(t, got.stdout, line)
	}
}

// allCommands lists every command that has an action, by its words.
func allCommands(parent *cli.Command) map[string]*cli.Command {
	found := map[string]*cli.Command{}
	for _, command := range parent.Subcommands {
		if len(command.Subcommands) == 0 {
			found[command.Name] = command
		}
		for name, below := range allCommands(command) {
			found[command.Name+" "+name] = below
		}
	}
	return found
}

func TestEveryCommandHasHelp(t *testing.T) {
	var runs sync.WaitGroup
	for name, command := range allCommands(rootCommand()) {
		assert.NotEmpty(t, command.Usage, name)
		for _, line := range []string{name + " --help", name + " surplus -h", "help " + name} {
			runs.Go(func() {
				got := runCommand(t, rootCommand(), strings.Fields(line)...)
				assert.Equal(t, exitSuccess, got.code, line)
				assert.Empty(t, got.stderr, line)
				assert.Contains(t, got.stdout, "Usage: serviced "+name, line)
				for _, flag := range command.VisibleFlags() {
					assert.Contains(t, got.stdout, dashed(flag.Names()[0]), line)
				}
			})
		}
	}
	runs.Wait()
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestAResultThatCannotBeWrittenIsAFailure(t *testing.T) {
	var stderr bytes.Buffer
	require.Equal(t, exitFailure, Run(t.Context(), []string{"serviced", "version"}, nil, fullDisk{}, &stderr))
	assert.Contains(t, stderr.String(), "no space left")
}
