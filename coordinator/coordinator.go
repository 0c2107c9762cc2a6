// Package coordinator is a versioned tree with transactions, sessions, watches and elections.
// Its subpackages zookeeper and embedded implement it, and pass one contract suite.
package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Backend opens sessions on one tree.
type Backend interface {
	// Connect returns once a session is established. It keeps trying until ctx ends,
	// and then fails with ErrUnavailable and the reason why each server failed.
	Connect(ctx context.Context, as Identity) (Session, error)
	// String names the backend in messages.
	String() string
}

// Session is one session on the tree. It survives short losses of its connection, but never renews
// itself: once it has ended, every call fails with ErrSessionEnded. It is safe for concurrent use.
// No call waits for a connection: without one it fails at once with ErrUnavailable.
type Session interface {
	// Get reads a node. With a watcher it also watches the node for one change of its data or its
	// existence, even when it fails with ErrNoNode.
	Get(ctx context.Context, path string, watcher Watcher) (Node, error)
	// Children lists a node's children in no order. With a watcher it also watches for one change of
	// the list or for the node's removal. A failed call watches nothing.
	Children(ctx context.Context, path string, watcher Watcher) ([]string, error)
	// Commit applies all the operations or none. It passes through the quorum even if it only checks,
	// so when it succeeds, later reads see every earlier change, and their watchers have been told.
	// A refusal is an *OpError. ErrUncertain means that it may have been applied, or may yet be.
	// The caller may reuse the operations and their data once it returns.
	Commit(ctx context.Context, ops ...Op) error
	// Link is the state of the connection now, and a channel that closes when that changes.
	Link() (Link, <-chan struct{})
	// Timeout is how long the session outlives its connection, as the server granted it.
	Timeout() time.Duration
	// Done closes when the session has expired, been closed, or been without a connection for so long that it was given up.
	Done() <-chan struct{}
	// Close ends the session and, if it is connected, removes its ephemeral nodes at once. It is prompt and idempotent.
	Close()
}

// Link is the state of a session's connection.
type Link struct {
	Up bool
	// Count rises with each new connection. Changes may have been missed in between, so read again.
	Count int
}

// Watcher hears that something it read may have changed. It must be comparable: watching one thing
// twice before it fires is one watch. Notify must neither block nor call the session.
// Every watch fires when a lost connection is replaced.
type Watcher interface {
	Notify(path string)
}

// IfPresent wraps a watcher so that Get watches nothing when the node is missing. A watch cannot be
// withdrawn, so one on a name that is never used again would stay for as long as the connection.
type IfPresent struct{ Watcher }

// Node is a node's data and version. Its data must not be modified.
type Node struct {
	Data []byte
	// Version counts the writes since it was created.
	Version int32
	// Created orders creations across the tree, which tells a node from an earlier one at its path.
	Created int64
}

// Identity is a name and a password. Any pair can connect; what it may do is up to each node's grants.
type Identity struct {
	Name     string
	Password string
}

// Grant lets one identity act on one node. Grants are not inherited.
type Grant struct {
	To     Identity
	Rights Rights
}

// Rights are what a grant allows.
type Rights uint8

// The rights.
const (
	Read   Rights = 1 << iota // get, list and check the node
	Write                     // set its data
	Manage                    // create and delete its children
	All    = Read | Write | Manage
)

// AnyVersion makes an operation ask only that the node exists.
const AnyVersion int32 = -1

// MaxCommitBytes is the most that the sizes of one commit's operations may add up to.
const MaxCommitBytes = 1_000_000

// MaxPathBytes is the length of the longest path.
const MaxPathBytes = 2048

// Op is one step of a commit.
type Op struct {
	Kind      OpKind
	Path      string
	Data      []byte
	Version   int32
	Grants    []Grant
	Ephemeral bool
}

// OpKind is what an Op does.
type OpKind uint8

// The kinds of operation.
const (
	OpCheck OpKind = iota
	OpCreate
	OpSet
	OpDelete
)

// Create makes a node under an existing parent. It needs at least one grant.
func Create(path string, data []byte, grants ...Grant) Op {
	return Op{Kind: OpCreate, Path: path, Data: data, Grants: grants}
}

// CreateEphemeral makes a node that has no children and goes when its session does.
func CreateEphemeral(path string, data []byte, grants ...Grant) Op {
	return Op{Kind: OpCreate, Path: path, Data: data, Grants: grants, Ephemeral: true}
}

// Set replaces a node's data and raises its version by one.
func Set(path string, data []byte, version int32) Op {
	return Op{Kind: OpSet, Path: path, Data: data, Version: version}
}

// Delete removes a node that has no children.
func Delete(path string, version int32) Op { return Op{Kind: OpDelete, Path: path, Version: version} }

// Check fails the commit unless the node has the version.
func Check(path string, version int32) Op { return Op{Kind: OpCheck, Path: path, Version: version} }

// Size is at least the bytes that the operation takes in a request.
func (op Op) Size() int {
	const opOverhead, grantOverhead = 40, 56
	size := opOverhead + len(op.Path) + len(op.Data)
	for _, grant := range op.Grants {
		size += grantOverhead + len(grant.To.Name)
	}
	return size
}

// Why an operation was refused.
var (
	ErrNoNode     = errors.New("no such node")
	ErrExists     = errors.New("the node exists")
	ErrBadVersion = errors.New("the node has changed")
	ErrNotEmpty   = errors.New("the node has children")
	ErrDenied     = errors.New("access denied")
	ErrInvalid    = errors.New("invalid operation")
)

// Why a call failed as a whole. With all but ErrUncertain, nothing was applied.
var (
	ErrTooLarge     = errors.New("the change is too large for one request")
	ErrUnavailable  = errors.New("the coordinator is unreachable")
	ErrSessionEnded = errors.New("the coordinator session has ended")
	ErrUncertain    = errors.New("the coordinator's reply was lost")
)

// OpError is the refusal of a commit because of one of its operations.
type OpError struct {
	Index int
	Path  string
	Err   error
}

func (e *OpError) Error() string { return fmt.Sprintf("%s: %v", e.Path, e.Err) }
func (e *OpError) Unwrap() error { return e.Err }
