package rpc

import (
	"context"
	"time"

	"serviced/domain"
	"serviced/internal/vault"
)

// Order says on whose authority a host is to touch an application's data.
type Order struct {
	App, Operation string
	// Attempt stands for the leader's term. A host that has seen a later one for the application refuses this, and a later one ends all that this began.
	Attempt int64
}

// Shelf says where a host finds an application's part of a store.
type Shelf struct {
	Store string
	// Masters serve its objects to the hosts that the operation names.
	Masters []string
	vault.Access
}

// SaveOrder begins to save copies while their users run.
type SaveOrder struct {
	Order
	Shelf  Shelf
	Copies []SavedCopy
}

// SavedCopy is a copy and its tree. In a SaveOrder that is an earlier tree of the volume, if there is one.
type SavedCopy struct {
	domain.Copy
	Tree vault.Ref    `json:",omitempty"`
	Size domain.Bytes `json:",omitempty"`
	// Filled is LiveVolume's. A copy that the host lacks is an error if it is set, and is otherwise saved as an empty Tree.
	Filled bool `json:",omitempty"`
}

// Saved is what a host has made durable in the store.
type Saved struct {
	Copies  []SavedCopy  `json:",omitempty"`
	Image   *vault.Image `json:",omitempty"`
	Indexes []string     `json:",omitempty"`
	Added   domain.Bytes `json:",omitempty"`
}

// PauseOrder pauses some of an application's instances on a host, in addition to those that the Order has paused already.
type PauseOrder struct {
	Order
	// Hooks are the services whose Snapshot.Pause is to be run, and Freeze those whose processes are to be stopped.
	Hooks, Freeze []string
	// Lease is how long the whole pause lasts unless it is ordered again. Shells that can write are paused without being named.
	Lease time.Duration
}

// RestoreOrder fills a copy that nothing uses.
type RestoreOrder struct {
	Order
	Shelf Shelf
	Copy  domain.Copy
	Tree  vault.Ref
	// Base is the tree that this attempt has restored there already, if any.
	Base vault.Ref `json:",omitempty"`
}

// ImageOrder saves an image to the store, or loads it from there.
type ImageOrder struct {
	Order
	Shelf Shelf
	Image vault.Image
}

// Progress hears how many bytes of a call's work are done. It may be nil.
type Progress func(done, total int64)

// Custodian is what a host does with data for leaders. A call ends if its caller goes away, and none changes a live copy.
//
// A snapshot is Begin, Pause, Take, Resume and Finish. A host that has no data to save gets just Pause and Resume, and volumes
// that are Unused need neither. What Begin leaves on the host goes with Finish or Abandon, or some minutes after the last call.
type Custodian interface {
	Begin(ctx context.Context, order SaveOrder, progress Progress) error
	// Pause returns once the instances are paused. From the first until Resume, no instance of the application that has a volume starts on the host.
	Pause(ctx context.Context, order PauseOrder) error
	Take(ctx context.Context, order Order) error
	// Resume lifts the freeze and starts the Resume hooks. It fails unless the pause held without a break since it began.
	Resume(ctx context.Context, order Order) error
	Finish(ctx context.Context, order Order, progress Progress) (*Saved, error)
	// Abandon resumes, and drops whatever the Order began.
	Abandon(ctx context.Context, order Order) error

	Restore(ctx context.Context, order RestoreOrder, progress Progress) error
	// Unused fails as domain.Conflict while anything on the host, such as a shell, has one of the copies mounted.
	Unused(ctx context.Context, appID string, copies []domain.Copy) error
	// Delete removes a doomed copy, unless something on the host uses it.
	Delete(ctx context.Context, appID string, doomed domain.Copy) error

	SaveImage(ctx context.Context, order ImageOrder, progress Progress) (*Saved, error)
	LoadImage(ctx context.Context, order ImageOrder, progress Progress) error

	// CheckShared says why the mount cannot be used, after marking it if asked to.
	CheckShared(ctx context.Context, mount domain.SharedMount, mark bool) error
}
