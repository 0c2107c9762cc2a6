package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"
)

// passwordFlag is the only way in for a script: an argument or a variable would show in the list of processes.
func passwordFlag() cli.Flag {
	return &cli.BoolFlag{Name: "password-stdin", Usage: "read the password from standard input, and do not ask for it"}
}

// passwordReader takes passwords from a terminal, or one a line from standard input.
type passwordReader struct {
	*session
	piped *bufio.Reader // nil to ask
}

func (s *session) passwords() passwordReader {
	if s.Bool("password-stdin") && !isTerminal(s.App.Reader) {
		return passwordReader{s, bufio.NewReader(io.LimitReader(s.App.Reader, 2*maxTypedBytes))}
	}
	return passwordReader{session: s}
}

// known reads a password that exists.
func (p passwordReader) known(prompt string) (string, error) {
	var line []byte
	var err error
	switch {
	case p.piped != nil:
		line, err = p.interruptible("the password", func() ([]byte, error) { return readLine(p.piped) })
	case isTerminal(p.App.Reader):
		line, err = p.askHidden(prompt+": ", "the password")
	default:
		return "", usageErrorf("there is no terminal on which to ask for the password; pipe it in with --password-stdin")
	}
	if err == nil && len(line) == 0 {
		err = fmt.Errorf("nothing was given as the %s; nothing was changed", strings.ToLower(prompt))
	}
	return string(line), err
}

// fresh reads a new password, which on a terminal must be typed twice.
func (p passwordReader) fresh(prompt string) (string, error) {
	password, err := p.known(prompt)
	if err != nil || p.piped != nil {
		return password, err
	}
	again, err := p.askHidden("The same again: ", "the password")
	if err == nil && string(again) != password {
		err = errors.New("the two passwords differ; nothing was changed")
	}
	return password, err
}
