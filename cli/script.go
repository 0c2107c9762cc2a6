package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/signal"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/cli/internal/conf"
	"serviced/cli/internal/script"
)

const systemLogDir = "/var/log/serviced"

func scriptCommand() *cli.Command {
	return &cli.Command{
		Name:  "script",
		Usage: "Check and run upgrade scripts",
		Subcommands: []*cli.Command{{
			Name: "parse", ArgsUsage: "FILE",
			Usage: "Check a script's syntax, without a cluster",
			Action: local(func(s *session) error {
				name, parsed, err := s.readScript()
				if err == nil {
					s.notef("%s has %s and no faults.", name, counted(len(parsed.Steps), "step"))
				}
				return err
			}),
		}, {
			Name: "run", ArgsUsage: "FILE",
			Usage: "Run a script, and roll back to its last SNAPSHOT if it fails or is interrupted",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "service", Usage: "any `SERVICE` of the application that REQUIRE_SVC stands for"},
				&cli.BoolFlag{Name: "no-op", Aliases: []string{"n", "dry-run"}, Usage: "check the script against the cluster and list its steps, but run none"},
				&cli.StringFlag{Name: "log-dir",
					Usage: "the `DIR` that gets a copy of the output; by default SERVICED_LOG_PATH, or " + systemLogDir + " for root, and for others log in the data directory"},
			},
			Action: remote(runScript),
		}},
	}
}

func (s *session) readScript() (name string, parsed *script.Script, err error) {
	doc, err := s.readDocument(s.arg(0))
	if err != nil {
		return "", nil, err
	}
	parsed, warnings, err := script.Parse(doc.Name, doc.Content)
	s.warn(warnings...)
	return doc.Name, parsed, err
}

func runScript(s *session) error {
	if err := s.checkChangeFlags("service"); err != nil {
		return err
	}
	name, parsed, err := s.readScript()
	if err != nil {
		return err
	}
	r := &scriptRun{session: s, file: name, steps: parsed.Steps}
	switch {
	case !parsed.NeedsService:
		s.warnIgnored(name+" has no REQUIRE_SVC, and so no steps", "service")
	case !s.IsSet("service"):
		return usageErrorf("%s has REQUIRE_SVC, so --service must name its application", name)
	default:
		if r.app, err = s.findApp(s.String("service")); err != nil {
			return err
		}
		if err := r.check(); err != nil {
			return fmt.Errorf("%w\nNothing was run", err)
		}
	}
	if s.Bool("no-op") {
		for _, step := range r.steps {
			s.linef("%s:%d: %s", name, step.Line, step.Text)
		}
		s.notef("Nothing was run.")
		return nil
	}
	return s.logged(func() error {
		for _, label := range [][2]string{{"Script", name}, {"Description", parsed.Description}, {"Version", parsed.Version}, {"Application", r.app.Path}} {
			if label[1] != "" {
				s.notef("%s: %s", label[0], label[1])
			}
		}
		return r.run()
	})
}

// logged copies all that work prints, and its failure, to a new file. Work goes on if the terminal goes away, as it may have to roll back.
func (s *session) logged(work func() error) error {
	log, err := createScriptLog(s.String("log-dir"))
	if err != nil {
		return fmt.Errorf("nothing was run, as the log cannot be written: %w; choose another place with --log-dir", err)
	}
	pipes := make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE) // the write fails instead
	defer signal.Stop(pipes)
	stdout, stderr, copied := s.App.Writer, s.App.ErrWriter, &tolerant{to: log}
	s.App.Writer, s.App.ErrWriter = io.MultiWriter(copied, &tolerant{to: stdout}), io.MultiWriter(copied, &tolerant{to: stderr})
	s.notef("The output is copied to %s.", log.Name())
	if err = work(); err != nil {
		fmt.Fprintln(copied, escapeLines(err.Error()))
	}
	s.App.Writer, s.App.ErrWriter = stdout, stderr
	if lost := cmp.Or(copied.err, log.Close()); lost != nil {
		s.warn("the log is not whole: " + lost.Error())
	}
	return err
}

// tolerant is a writer that never fails. It keeps the first error, and drops what comes after.
type tolerant struct {
	to  io.Writer
	err error
}

func (t *tolerant) Write(p []byte) (int, error) {
	if t.err == nil {
		_, t.err = t.to.Write(p)
	}
	return len(p), nil
}

func createScriptLog(dir string) (*os.File, error) {
	if dir == "" && os.Geteuid() == 0 {
		dir = systemLogDir
	}
	dir = cmp.Or(dir, filepath.Join(conf.DefaultDataDir(), "log"))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	who := strconv.Itoa(os.Geteuid())
	if current, err := user.Current(); err == nil {
		who = filepath.Base(current.Username)
	}
	name := fmt.Sprintf("script-%s-%s.log", time.Now().UTC().Format("2006-01-02-150405.000"), who)
	return os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) // a command's output may hold passwords
}
