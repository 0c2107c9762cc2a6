// Package testbed runs the real servers that tests and benchmarks need:
// ZooKeeper, Docker engines, and network namespaces with no route out.
//
// Everything has a unique name, so runs may go side by side. On Linux children
// end with the process that started them, and whatever a killed run leaves on
// disk is swept away by the next.
package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// ErrUnavailable marks the error of a start that this machine lacks a
// program or a right for.
var ErrUnavailable = errors.New("not available on this machine")

// patience bounds every wait. It is long because a loaded machine is slow,
// and costs nothing when all is well.
const patience = 90 * time.Second

// Require ends the test if err is not nil. A missing prerequisite skips the
// test, except under CI=true; any other error fails it.
func Require(t testing.TB, err error) {
	t.Helper()
	switch {
	case err == nil:
	case errors.Is(err, ErrUnavailable) && os.Getenv("CI") != "true":
		t.Skip(err)
	default:
		t.Fatal(err)
	}
}

// Program finds an installed program, also where PATH omits the sbin
// directories. The error names the Debian package that has it.
func Program(name, debianPackage string) (string, error) {
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name), filepath.Join("/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s (Debian's package %s) is %w", name, debianPackage, ErrUnavailable)
}

// closeWithTest closes a server when the test ends, and shows its log first
// if the test failed.
func closeWithTest(t testing.TB, server interface {
	Log() string
	Close() error
},
) {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(server.Log())
		}
		if err := server.Close(); err != nil {
			t.Errorf("clean up: %v", err)
		}
	})
}
