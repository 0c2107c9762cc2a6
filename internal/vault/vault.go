// Package vault is the snapshot store: content-addressed blobs in packs, on a directory or a bucket.
// docs/storage-format.md describes what it writes.
package vault

import (
	"context"
	"time"

	"serviced/domain"
)

// Backend holds objects, which are written once and never changed. Names are slash-separated paths of [a-zA-Z0-9_.-],
// no part of which starts with a dot.
type Backend interface {
	// Put returns once the object is whole and durable. A reader never sees part of one. It does not keep data.
	Put(ctx context.Context, name string, data []byte) error
	// Get reads a range, or with a negative length the rest. It gives less if the object ends sooner.
	// An absent object is fs.ErrNotExist, and an absent store is not.
	Get(ctx context.Context, name string, offset, length int64) ([]byte, error)
	// List gives every object whose name starts with prefix, under its whole name.
	List(ctx context.Context, prefix string) ([]Object, error)
	// Delete succeeds if the object is absent.
	Delete(ctx context.Context, name string) error
}

// Object is one entry of a listing.
type Object struct {
	Name string
	Size int64
}

// Access opens one application's part of a store.
type Access struct {
	// Key is nil unless the store is encrypted.
	Key []byte `json:",omitempty"`
	// Indexes name the index objects that count. Any other may be left from work that failed, and its packs may go at any time.
	Indexes []string `json:",omitempty"`
}

// Ref names a stored stream of any length, such as a tree's listing or an image.
type Ref string

// Manifest is a snapshot as the store holds it.
type Manifest struct {
	ID      string
	TakenAt time.Time
	// App and Label name the application, by ID and for people.
	App, Label string
	// Services is the application's revision, sealed under the cluster key whether or not the store is encrypted.
	Services []byte
	Volumes  []Volume `json:",omitempty"`
	Images   []Image  `json:",omitempty"`
	// Indexes are those that it was written against. Reclaiming replaces them.
	Indexes []string
}

// Volume is a volume's data in a snapshot.
type Volume struct {
	domain.Copy
	// Tree is the listing of its files, which package filetree reads.
	Tree Ref
	Size domain.Bytes
	// NoBackup is set if its ExcludeFromBackups was.
	NoBackup bool `json:",omitempty"`
}

// Image is an image in a snapshot.
type Image struct {
	ID string
	// Archive is what `docker save` gave.
	Archive Ref
	Size    domain.Bytes
}
