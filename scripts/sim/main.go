// Command sim runs the simulation's tests, to which it passes its arguments, on a Go runtime whose choices repeat.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// archiveVariable names the pinned runtime's archive, and is set only when the go command runs this program as its -toolexec.
const archiveVariable = "SERVICED_SIM_RUNTIME"

func main() {
	var err error
	if archive := os.Getenv(archiveVariable); archive != "" {
		err = runTool(archive, os.Args[1:])
	} else {
		err = test(os.Args[1:])
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sim:", err)
		os.Exit(1)
	}
}

func test(args []string) error {
	work, err := os.MkdirTemp("", "serviced-sim-build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	archive, err := pinnedRuntime(filepath.Join(work, "runtime"))
	if err != nil {
		return fmt.Errorf("pin the Go runtime: %w; `go test -tags sim ./node/sim` runs without that, but does not replay exactly", err)
	}
	overlay, err := writeOverlay(filepath.Join(work, "mutants"), ".", mutations())
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	flags := []string{"test", "-trimpath", "-tags", "sim", "-vet", "off", "-count", "1", "-timeout", "0", "-overlay", overlay, "-toolexec", "'" + self + "'", "./node/sim"}
	return run([]string{archiveVariable + "=" + archive, "SERVICED_SIM_PATCHED=1"}, "go", append(flags, args...)...)
}

// pinnedRuntime compiles the runtime with its edits, and returns the archive.
// Without -trimpath on both sides, the edited files' names would differ, and the linker would refuse it.
func pinnedRuntime(dir string) (string, error) {
	source, err := goOutput("list", "-f", "{{.Dir}}", "runtime")
	if err != nil {
		return "", err
	}
	if cache, err := goOutput("env", "GOMODCACHE"); err == nil && strings.HasPrefix(source, cache+string(filepath.Separator)) {
		return "", errors.New("this Go was downloaded into the module cache, whose files the go command will not overlay: install Go, and run that")
	}
	overlay, err := writeOverlay(dir, source, pins())
	if err != nil {
		return "", err
	}
	return goOutput("list", "-trimpath", "-overlay", overlay, "-export", "-f", "{{.Export}}", "runtime")
}

// runTool runs one of the go command's tools, and has the linker take the pinned runtime.
// To overlay the runtime in the whole build would have every package compiled again.
func runTool(archive string, command []string) error {
	if at := slices.Index(command, "-importcfg"); at > 0 && filepath.Base(command[0]) == "link" {
		packages, err := os.ReadFile(command[at+1])
		if err != nil {
			return err
		}
		if err := os.WriteFile(command[at+1], fmt.Appendf(packages, "\npackagefile runtime=%s\n", archive), 0o600); err != nil {
			return err
		}
	}
	return run(nil, command[0], command[1:]...)
}

// edit adds text after an anchor, which its file has exactly once.
type edit struct{ file, anchor, text string }

func after(file, anchor, text string) edit { return edit{file: file, anchor: anchor, text: text} }

// writeOverlay puts in dir the edited copies of files below root, and returns the file for the go command's -overlay.
func writeOverlay(dir, root string, edits []edit) (string, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	copies := map[string]string{}
	for i, e := range edits {
		original, from := filepath.Join(root, e.file), filepath.Join(root, e.file)
		if earlier, ok := copies[original]; ok {
			from = earlier
		}
		text, err := os.ReadFile(from)
		if err != nil {
			return "", err
		}
		if strings.Count(string(text), e.anchor) != 1 {
			return "", fmt.Errorf("%s no longer has %q exactly once: update scripts/sim/edits.go", original, e.anchor)
		}
		copies[original] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		if err := os.WriteFile(copies[original], []byte(strings.Replace(string(text), e.anchor, e.anchor+e.text, 1)), 0o600); err != nil {
			return "", err
		}
	}
	data, err := json.Marshal(map[string]any{"Replace": copies})
	if err != nil {
		return "", err
	}
	overlay := filepath.Join(dir, "overlay.json")
	return overlay, os.WriteFile(overlay, data, 0o600)
}

func goOutput(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %s", args[0], err.Error())
	}
	return strings.TrimSpace(string(out)), nil
}

func run(env []string, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
