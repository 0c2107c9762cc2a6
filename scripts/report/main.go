// Command report reads the output of "go test -json". It prints a line for
// each package and all the output of what failed. For the end of a long log,
// it appends the skipped tests and the failed ones, with their reasons, to the
// two files that its arguments name.
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"serviced/internal/clip"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: go test -json PACKAGES | report SKIPPED-FILE FAILED-FILE")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(skippedPath, failedPath string) error {
	var skipped, failed strings.Builder
	err := summarize(os.Stdin, os.Stdout, &skipped, &failed)
	return errors.Join(err, appendTo(skippedPath, skipped.String()), appendTo(failedPath, failed.String()))
}

// appendTo makes one write, as another suite may end at the same time.
func appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

type test struct{ Package, Test string }

type event struct {
	test
	Action, Output string
	Elapsed        float64
}

type report struct {
	out     io.Writer
	failed  io.Writer
	output  map[test][]string   // of what has not ended yet
	skipped map[string][]string // the tests, for each package and reason
	ended   map[string]int      // how many tests, for each action
	noted   int                 // how many failures have their cause in failed
}

func summarize(events io.Reader, out, skipped, failed io.Writer) error {
	r := report{out: out, failed: failed, output: map[test][]string{}, skipped: map[string][]string{}, ended: map[string]int{}}
	lines := bufio.NewScanner(events)
	lines.Buffer(nil, 1<<26)
	for lines.Scan() {
		var e event
		if err := json.Unmarshal(lines.Bytes(), &e); err != nil {
			fmt.Fprintln(out, lines.Text())
			continue
		}
		r.take(e)
	}
	for _, reason := range slices.Sorted(maps.Keys(r.skipped)) {
		tests := r.skipped[reason]
		if len(tests) > 3 {
			tests = append(tests[:2], fmt.Sprintf("%d more", len(tests)-2))
		}
		fmt.Fprintf(skipped, "  %s (%s)\n", reason, strings.Join(tests, ", "))
	}
	fmt.Fprintf(out, "%d passed, %d failed, %d skipped\n", r.ended["pass"], r.ended["fail"], r.ended["skip"])
	return lines.Err()
}

func (r *report) take(e event) {
	switch e.Action {
	case "build-output":
		fmt.Fprint(r.out, e.Output)
	case "output":
		if !strings.HasPrefix(e.Output, "=== ") {
			r.output[e.test] = append(r.output[e.test], e.Output)
		}
	case "pass", "fail", "skip":
		if e.Test == "" {
			r.endPackage(e)
		} else {
			r.endTest(e)
		}
		delete(r.output, e.test)
	}
}

func (r *report) endTest(e event) {
	r.ended[e.Action]++
	switch e.Action {
	case "fail":
		fmt.Fprint(r.out, strings.Join(r.output[e.test], ""))
		r.noteFailure(e.test)
	case "skip":
		reason := e.Package + ": " + lastMessage(r.output[e.test])
		r.skipped[reason] = append(r.skipped[reason], e.Test)
	}
}

func (r *report) endPackage(e event) {
	switch e.Action {
	case "pass":
		fmt.Fprintf(r.out, "ok  \t%s\t%.1fs\n", e.Package, e.Elapsed)
	case "fail":
		// A test that a timeout or a crash cut short has no end of its own.
		for t, output := range r.output {
			if t.Package == e.Package && t.Test != "" {
				fmt.Fprintf(r.out, "--- UNFINISHED: %s\n%s", t.Test, strings.Join(output, ""))
				r.noteFailure(t)
			}
		}
		fmt.Fprint(r.out, strings.Join(r.output[e.test], ""))
	}
}

func (r *report) noteFailure(t test) {
	// The sixth failure of a suite says little that the first five did not.
	const most = 5
	if text := cause(r.output[t]); text != "" && r.noted < most {
		r.noted++
		fmt.Fprintf(r.failed, "%s: %s\n%s", t.Package, t.Test, text)
	}
}

var alarm = regexp.MustCompile(`^\s+Error Trace:|^WARNING: DATA RACE|^panic: |^fatal error: `)

// cause picks the start of a test's first failure from its output, most of which may be the logs of servers.
func cause(output []string) string {
	const maxLines, maxBytes = 14, 400
	first := slices.IndexFunc(output, alarm.MatchString)
	if first < 0 {
		first = slices.IndexFunc(output, logLine.MatchString)
	}
	if first < 0 {
		return "" // only its subtests failed
	}
	var text strings.Builder
	for i, line := range output[first:min(first+maxLines, len(output))] {
		if i > 0 && (logLine.MatchString(line) || strings.Contains(line, "--- FAIL: ")) {
			break
		}
		fmt.Fprintf(&text, "    %s\n", clip.Marked(strings.TrimSpace(line), maxBytes))
	}
	return text.String()
}

var logLine = regexp.MustCompile(`^\s+\S+\.go:\d+: (.*)`)

// lastMessage returns what a test logged last, which for a skipped one is the reason.
func lastMessage(output []string) string {
	var message string
	for _, line := range output {
		if match := logLine.FindStringSubmatch(line); match != nil {
			message = match[1]
		}
	}
	return cmp.Or(message, "no reason given")
}
