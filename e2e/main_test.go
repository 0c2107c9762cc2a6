//go:build e2e && linux

// Package e2e tests the built binary against real ZooKeeper servers and Docker
// engines. It judges by what the engines and the kernel show, and by serviced's
// own reports only where those are the subject.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

const (
	// session is the ZooKeeper session timeout of every cluster here.
	session = 4 * time.Second
	// settle is how long to watch for what must not happen. It outlasts the two
	// session timeouts in which a new leader declares nobody lost.
	settle = 3 * session
	// patience bounds every wait for what must happen.
	patience = 90 * time.Second
	// prompt bounds a command that cannot succeed: any longer is a hang.
	prompt = 30 * time.Second
)

// bin holds the built programs, where any user can run them.
var bin string

func binary() string { return filepath.Join(bin, "serviced") }

func TestMain(m *testing.M) {
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) (err error) {
	// Nothing may lead a daemon or the CLI to a real cluster or engine.
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "SERVICED_") || strings.HasPrefix(name, "DOCKER_") || name == "MAKEFLAGS" {
			_ = os.Unsetenv(name)
		}
	}
	scratch, err := testbed.NewScratch()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, idleLabs.close(), scratch.Close()) }()
	bin = scratch.Path("bin")
	if err := os.Setenv("DOCKER_HOST", "unix://"+scratch.Path("no-engine.sock")); err != nil {
		return err
	}
	if err := testbed.Run(nil, exec.Command("make", "-C", "..", "build", "examples", "BIN="+bin)); err != nil {
		return err
	}
	build := exec.Command("go", "build", "-o", bin, "./peer")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if err := testbed.Run(nil, build); err != nil {
		return err
	}
	m.Run()
	return nil
}

// eventually waits until check returns nil.
func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	began := time.Now()
	for {
		err := check()
		if err == nil {
			t.Logf("%s: %s, after %.1f s", time.Now().Format(time.TimeOnly), what, time.Since(began).Seconds())
			return
		}
		if time.Since(began) > patience {
			require.FailNow(t, "waited in vain until "+what, err.Error())
		}
		// Most checks run a command, which would take much of a small machine from a long wait.
		time.Sleep(min(max(time.Since(began)/8, 200*time.Millisecond), 800*time.Millisecond))
	}
}

// throughout requires that check returns nil for the whole of a period, and at its end.
func throughout(t *testing.T, period time.Duration, what string, check func() error) {
	t.Helper()
	for end := time.Now().Add(period); ; time.Sleep(500 * time.Millisecond) {
		over := !time.Now().Before(end)
		require.NoError(t, check(), what)
		if over {
			return
		}
	}
}

// expect turns a condition into the error that eventually and throughout take.
func expect(condition bool, otherwise string, args ...any) error {
	if condition {
		return nil
	}
	return fmt.Errorf(otherwise, args...)
}
