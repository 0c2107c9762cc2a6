package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// maxTypedBytes is where a terminal silently cuts a line.
const maxTypedBytes = 4095

// askHidden reads a line without showing it. Standard input must be a terminal.
func (s *session) askHidden(prompt, what string) ([]byte, error) {
	fd := int(s.App.Reader.(*os.File).Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return nil, fmt.Errorf("read the terminal's settings: %w", err)
	}
	fmt.Fprint(s.App.ErrWriter, escape(prompt))
	line, err := s.interruptible(what, func() ([]byte, error) { return term.ReadPassword(fd) })
	// An interrupted read would leave the echo off.
	err = errors.Join(err, term.Restore(fd, state))
	fmt.Fprintln(s.App.ErrWriter)
	return line, err
}

// askOpenly reads an answer that may be seen. A terminal gives one line at a time, so nothing after it is consumed.
func (s *session) askOpenly(prompt string) (string, error) {
	fmt.Fprint(s.App.ErrWriter, escapeLines(prompt))
	line, err := s.interruptible("the answer", func() ([]byte, error) { return readLine(bufio.NewReader(s.App.Reader)) })
	return strings.TrimSpace(string(line)), err
}

// askYes takes anything but a yes, even the end of input, for a no.
func (s *session) askYes(question string) (bool, error) {
	answer, err := s.askOpenly(question + " [y/N] ")
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
}

// confirm asks on a terminal, and otherwise refuses.
func (s *session) confirm(consequence string) error {
	if !isTerminal(s.App.Reader) {
		return fmt.Errorf("nothing was changed. %s; if that is meant, add --force", consequence)
	}
	yes, err := s.askYes(escape(consequence) + ". Go on?")
	if err == nil && !yes {
		return errors.New("nothing was changed")
	}
	return err
}

// readLine gives a line less its end, which the last may lack.
func readLine(from *bufio.Reader) ([]byte, error) {
	line, err := from.ReadBytes('\n')
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return dropNewline(line), err
}

func dropNewline(value []byte) []byte {
	if line, ended := bytes.CutSuffix(value, []byte("\n")); ended {
		return bytes.TrimSuffix(line, []byte("\r"))
	}
	return value
}
