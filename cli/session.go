package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/web/client"
)

// session is one run of one command.
type session struct {
	*cli.Context
	ctx      context.Context
	cluster  *client.Client // nil for a local command
	location *location      // how the cluster was found
	warned   sync.Map
	// asciiTrees is the setting that stands for --ascii.
	asciiTrees bool
	// staleReads counts the answers that were only the last known state.
	staleReads atomic.Int64
	// barDrawn is set while the last line of the terminal is a progress bar.
	barDrawn atomic.Bool
	// writeErr is the first failure to print a result, such as a full disk.
	writeErr error
}

// local makes the action of a command that needs no cluster.
func local(act func(*session) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		s := &session{Context: c, ctx: c.Context}
		if err := act(s); err != nil {
			return err
		}
		return s.writeErr
	}
}

// remote makes the action of a command that calls the cluster.
func remote(act func(*session) error) cli.ActionFunc {
	return local(func(s *session) error {
		found, err := s.findCluster()
		if err != nil {
			return err
		}
		s.location = found
		s.warn(found.warnings...)
		s.cluster, err = client.New(client.Config{Endpoints: found.Endpoints, CA: found.CA, Token: found.Token, OnStale: s.warnStale})
		if err != nil {
			return found.blame(err)
		}
		defer s.cluster.Close()

		err = act(s)
		if kind := domain.KindOf(err); s.ctx.Err() == nil && (kind == domain.Unauthenticated || kind == domain.Unavailable) {
			return found.blame(err)
		}
		return err
	})
}

func (s *session) arg(i int) string { return s.Args().Get(i) }

// write prints a result as it is.
func (s *session) write(text string) {
	s.eraseBar()
	if _, err := io.WriteString(s.App.Writer, text); err != nil && s.writeErr == nil {
		s.writeErr = fmt.Errorf("write the result: %w", err)
	}
}

// writeText prints users' text: as it is for a program, and with its controls escaped for a terminal.
func (s *session) writeText(text string) {
	if isTerminal(s.App.Writer) {
		text = escapeLines(text) + "\n"
	}
	s.write(text)
}

// linef prints one line of a result.
func (s *session) linef(format string, args ...any) {
	s.write(escape(fmt.Sprintf(format, args...)) + "\n")
}

// notef tells the user something that is not a result.
func (s *session) notef(format string, args ...any) {
	s.eraseBar()
	fmt.Fprintln(s.App.ErrWriter, escapeLines(fmt.Sprintf(format, args...)))
}

// warn prints each different warning once.
func (s *session) warn(warnings ...string) {
	for _, warning := range warnings {
		if _, repeated := s.warned.LoadOrStore(warning, true); !repeated {
			s.notef("warning: %s", warning)
		}
	}
}

func (s *session) warnStale(reason string) {
	s.staleReads.Add(1)
	s.warn("this is only the last known state: " + reason)
}

// warnIgnored warns about flags that are accepted only so that existing scripts run.
func (s *session) warnIgnored(why string, flags ...string) {
	for _, flag := range flags {
		if s.IsSet(flag) {
			s.warn(dashed(flag) + " does nothing: " + why)
		}
	}
}

func (s *session) printJSON(value any) error {
	text, err := formatJSON(value)
	s.write(text)
	return err
}

// formatJSON also escapes the controls that JSON lets through, which leaves the value the same.
func formatJSON(value any) (string, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return "", fmt.Errorf("encode the result: %w", err)
	}
	var out strings.Builder
	for _, r := range encoded.String() {
		if r > '~' && unsafeRune(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String(), nil
}

// show prints what a read returned, as JSON.
func (s *session) show(value any, err error) error {
	if err != nil {
		return err
	}
	return s.printJSON(value)
}

// report prints the IDs of what a change touched.
func (s *session) report(result api.Result, err error) error {
	for _, id := range result.IDs {
		s.linef("%s", id)
	}
	return s.reportQuietly(result, err)
}

// reportQuietly is report for the commands that print no result.
func (s *session) reportQuietly(result api.Result, err error) error {
	s.warn(result.Warnings...)
	if err == nil && len(result.IDs) == 0 && len(result.Warnings) == 0 {
		s.notef("Nothing changed: it was as asked already.")
	}
	return err
}

// forEachArg makes a change for each argument. It carries on after a refusal that concerns only one.
func (s *session) forEachArg(change func(context.Context, string) (api.Result, error)) error {
	return s.forEach(s.Args().Slice(), change)
}

func (s *session) forEach(args []string, change func(context.Context, string) (api.Result, error)) error {
	var failures []error
	for i, arg := range args {
		err := s.report(change(s.ctx, arg))
		failures = append(failures, err)
		switch domain.KindOf(err) {
		case "", domain.Invalid, domain.NotFound, domain.Conflict:
		default:
			if rest := args[i+1:]; len(rest) > 0 {
				failures = append(failures, fmt.Errorf("not tried: %s", strings.Join(rest, ", ")))
			}
			return errors.Join(failures...)
		}
	}
	return errors.Join(failures...)
}

// optional parses a flag, and is nil if the flag was not given. It adds any fault to faults.
func optional[T any](s *session, flag string, parse func(string) (T, error), faults *[]error) *T {
	if !s.IsSet(flag) {
		return nil
	}
	value, err := parse(s.String(flag))
	if err != nil {
		*faults = append(*faults, usageErrorf("%s: %w", dashed(flag), err))
		return nil
	}
	return &value
}

func parseText(text string) (string, error) { return text, nil }

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%q is not a whole number of 0 or more", text)
	}
	return n, nil
}

func parseAmount(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n >= 0) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%q is not a number of 0 or more, such as 1.5", text)
	}
	return n, nil
}

func jsonFlag(aliases ...string) cli.Flag {
	return &cli.BoolFlag{Name: "json", Aliases: aliases, Usage: "print JSON"}
}

func fieldsFlag[T any](t table[T]) cli.Flag {
	return &cli.StringFlag{Name: "show-fields", Usage: "the columns to show, as `A,B`, out of " + strings.Join(titles(t.columns), ",")}
}

func listFlags[T any](t table[T]) []cli.Flag {
	return []cli.Flag{jsonFlag("verbose", "v"), fieldsFlag(t)}
}

// warnUnlessTable warns about flags that shape a table, when none is printed.
func (s *session) warnUnlessTable(isTable bool) {
	if !isTable {
		s.warnIgnored("the result is not a table", "show-fields", "ascii")
	}
}

// listOrShow is the action of a list command, which shows one thing in full when it is named.
func listOrShow[Row, One any](t table[Row],
	all func(*client.Client, context.Context) ([]Row, error),
	one func(*client.Client, context.Context, string) (One, error),
) cli.ActionFunc {
	show := remote(func(s *session) error {
		s.warnUnlessTable(false)
		return s.show(one(s.cluster, s.ctx, s.arg(0)))
	})
	return func(c *cli.Context) error {
		if c.NArg() > 0 {
			return show(c)
		}
		return listAll(t, all)(c)
	}
}

// listAll is the action of a list command that takes no argument.
func listAll[Row any](t table[Row], all func(*client.Client, context.Context) ([]Row, error)) cli.ActionFunc {
	return remote(func(s *session) error {
		s.warnUnlessTable(!s.Bool("json"))
		rows, err := all(s.cluster, s.ctx)
		if err != nil {
			return err
		}
		return t.list(s, rows)
	})
}
