//go:build !linux

package testbed

import (
	"fmt"
	"os"
	"os/exec"
)

// Only Linux can tie a child's life to its parent's. Elsewhere a child ends
// when its server is closed.

func dieWithParent(*exec.Cmd) {}

func terminateWithParent(*exec.Cmd) {}

func (*Scratch) release() error { return nil }

func unshareNetwork() (*os.File, error) {
	return nil, fmt.Errorf("network namespaces, which need Linux, are %w", ErrUnavailable)
}

// Do has nowhere to go, since the only namespace here is the nil one.
func (*Namespace) Do(f func() error) error { return f() }
