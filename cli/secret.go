package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/web/client"
)

func secretCommand() *cli.Command {
	return &cli.Command{
		Name:  "secret",
		Usage: "Manage the secrets that services name",
		Subcommands: []*cli.Command{{
			Name: "set", ArgsUsage: "NAME [FILE]",
			Usage: "Make a secret, or replace its value",
			Description: "The value comes from FILE or from standard input, and never from an argument. On a terminal it is asked for,\n" +
				"and not shown. One trailing newline is dropped from piped or typed input, unless --exact is given.\n" +
				"FILE is always taken as it is. No command prints a value.",
			Flags:  []cli.Flag{&cli.BoolFlag{Name: "exact", Usage: "keep the trailing newline of piped or typed input"}},
			Action: remote(setSecret),
		}, {
			Name:   "list",
			Usage:  "List the secrets, and the services that name them",
			Flags:  listFlags(secretTable()),
			Action: listAll(secretTable(), (*client.Client).Secrets),
		}, {
			Name: "remove", Aliases: []string{"rm"}, ArgsUsage: "NAME...",
			Usage:  "Remove secrets that no service names",
			Action: remote(func(s *session) error { return s.forEachArg(s.cluster.RemoveSecret) }),
		}},
	}
}

func secretTable() table[api.Secret] {
	return table[api.Secret]{
		empty: "no secrets found; make one with: serviced secret set NAME",
		columns: []column[api.Secret]{
			{"Name", func(s api.Secret) string { return s.Name }},
			{"Updated", func(s api.Secret) string { return timestamp(s.UpdatedAt) }},
			{"UsedBy", func(s api.Secret) string { return strings.Join(s.UsedBy, ",") }},
		},
	}
}

// setSecret never repeats an argument that may be a value given by mistake.
func setSecret(s *session) error {
	const notAnArgument = "a value is never an argument: pipe it in, name a file that holds it, or leave it out to be asked"
	if strings.Contains(s.arg(0), "=") {
		return usageErrorf("NAME cannot hold '=', and %s", notAnArgument)
	}
	var value []byte
	var err error
	if s.NArg() > 1 && s.arg(1) != "-" {
		value, err = s.interruptible("FILE", func() ([]byte, error) { return readSecretFile(s.arg(1)) })
		if fault, ok := errors.AsType[*fs.PathError](err); ok {
			return fmt.Errorf("read FILE: %w; %s", fault.Err, notAnArgument)
		}
	} else if value, err = s.readSecretInput("Value of " + s.arg(0)); !s.Bool("exact") {
		value = dropNewline(value)
	}
	switch {
	case err != nil:
		return err
	case len(value) == 0:
		return errors.New("the value is empty; nothing was changed")
	case len(value) > domain.MaxSecretBytes:
		return fmt.Errorf("the value is larger than the limit of %d KiB; nothing was changed", domain.MaxSecretBytes>>10)
	}
	return s.report(s.cluster.SetSecret(s.ctx, s.arg(0), api.SecretValue{Value: value}))
}

func readSecretFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readSecret(file)
}

// readSecret reads enough to tell a value that is too long, even after its newline is dropped.
func readSecret(from io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(from, domain.MaxSecretBytes+int64(len("\r\n"))+1))
}

// readSecretInput asks on a terminal, and otherwise reads all of standard input.
func (s *session) readSecretInput(prompt string) ([]byte, error) {
	if !isTerminal(s.App.Reader) {
		return s.interruptible("stdin", func() ([]byte, error) { return readSecret(s.App.Reader) })
	}
	line, err := s.askHidden(prompt+" (one line, not shown): ", "the value")
	switch {
	case err != nil || len(line) == 0:
		return nil, err
	case len(line) >= maxTypedBytes:
		return nil, errors.New("the line is too long for a terminal; pipe the value in, or name a file")
	}
	return append(line, '\n'), nil
}
