// Package rules holds what every backend refuses without looking at its tree.
package rules

import (
	"context"
	"fmt"
	"strings"

	"serviced/coordinator"
)

// Reserved is the name under the root that ZooKeeper keeps for itself.
const Reserved = "zookeeper"

// Path refuses a path that ZooKeeper would, so that a tree can move between backends.
func Path(path string) error {
	if fault := pathFault(path); fault != "" {
		return fmt.Errorf("%w: the path %.100q %s", coordinator.ErrInvalid, path, fault)
	}
	return nil
}

func pathFault(path string) string {
	switch {
	case path == "/":
		return ""
	case !strings.HasPrefix(path, "/"):
		return "does not start with a slash"
	case len(path) > coordinator.MaxPathBytes:
		return fmt.Sprintf("is longer than %d bytes", coordinator.MaxPathBytes)
	case strings.ContainsFunc(path, forbidden):
		return "has a character that ZooKeeper does not allow"
	}
	if top, _, _ := strings.Cut(path[1:], "/"); top == Reserved {
		return "is reserved by ZooKeeper"
	}
	for name := range strings.SplitSeq(path[1:], "/") {
		if name == "" || name == "." || name == ".." {
			return "has an empty or relative part"
		}
	}
	return ""
}

// forbidden covers control characters, the private use area, invalid UTF-8 and whatever takes two UTF-16 units.
func forbidden(r rune) bool {
	return r < 0x20 || (r >= 0x7f && r <= 0x9f) || (r >= 0xd800 && r <= 0xf8ff) || r >= 0xfff0
}

// Commit refuses a malformed or oversized commit, and returns the size of any other.
func Commit(ops []coordinator.Op) (int, error) {
	size := 0
	for i, op := range ops {
		if err := operation(op); err != nil {
			return 0, &coordinator.OpError{Index: i, Path: op.Path, Err: err}
		}
		size += op.Size()
	}
	if size > coordinator.MaxCommitBytes {
		return 0, fmt.Errorf("%w: it takes %d bytes, and the limit is %d", coordinator.ErrTooLarge, size, coordinator.MaxCommitBytes)
	}
	return size, nil
}

func operation(op coordinator.Op) error {
	switch {
	case op.Kind > coordinator.OpDelete:
		return fmt.Errorf("%w: unknown kind %d", coordinator.ErrInvalid, op.Kind)
	case op.Path == "/" && op.Kind != coordinator.OpCheck:
		return fmt.Errorf("%w: the root cannot be changed", coordinator.ErrInvalid)
	case op.Kind == coordinator.OpCreate && len(op.Grants) == 0:
		return fmt.Errorf("%w: a node needs at least one grant", coordinator.ErrInvalid)
	}
	return Path(op.Path)
}

// ErrEphemeralParent refuses a child of an ephemeral node.
var ErrEphemeralParent = fmt.Errorf("%w: an ephemeral node cannot have children", coordinator.ErrInvalid)

// Abandoned is the failure of a call that changed nothing before ctx ended, or nil while ctx lasts.
func Abandoned(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", coordinator.ErrUnavailable, err)
	}
	return nil
}
