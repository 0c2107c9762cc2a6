package vault

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync"
)

// MaxObject is more than the size of any pack or index.
const MaxObject = 16 << 20

// maxRead is more than the size of any manifest too. Whatever else has taken an object's name is not read into memory.
const maxRead = 256 << 20

func tooLarge(name string) error { return damaged("%s is larger than %d MiB", name, maxRead>>20) }

const (
	packsDir     = "packs/"
	indexesDir   = "indexes/"
	manifestsDir = "manifests/"
)

var (
	validName = regexp.MustCompile(`^[\w-][\w.-]{0,254}(/[\w-][\w.-]{0,254})*$`)
	dataName  = regexp.MustCompile(`^(packs|indexes)/[0-9a-f]{32}$`)
)

// IsData reports whether name is that of a pack or an index, which is all that a Writer puts.
func IsData(name string) bool { return dataName.MatchString(name) }

func checkName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name an object of a snapshot store", name)
	}
	return nil
}

// checkPrefix accepts whatever a name may start with.
func checkPrefix(prefix string) error {
	if !validName.MatchString(prefix + "x") {
		return fmt.Errorf("no object of a snapshot store can start with %q", prefix)
	}
	return nil
}

// Within is the part of b under a directory.
func Within(b Backend, prefix string) Backend {
	if prefix = strings.Trim(prefix, "/"); prefix == "" {
		return b
	}
	return within{b, prefix + "/"}
}

type within struct {
	whole  Backend
	prefix string
}

func (w within) Put(ctx context.Context, name string, data []byte) error {
	return w.whole.Put(ctx, w.prefix+name, data)
}

func (w within) Get(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	return w.whole.Get(ctx, w.prefix+name, offset, length)
}

func (w within) List(ctx context.Context, prefix string) ([]Object, error) {
	objects, err := w.whole.List(ctx, w.prefix+prefix)
	for i := range objects {
		objects[i].Name = strings.TrimPrefix(objects[i].Name, w.prefix)
	}
	return objects, err
}

func (w within) Delete(ctx context.Context, name string) error {
	return w.whole.Delete(ctx, w.prefix+name)
}

// Loan is the data of a Put, for an HTTP client. That may go on reading a request's body after it has returned,
// when the caller is filling the same memory with something else.
type Loan struct {
	mu   sync.RWMutex
	data *bytes.Reader
}

// Lend makes data readable until Revoke.
func Lend(data []byte) *Loan { return &Loan{data: bytes.NewReader(data)} }

// ReadAt fails after Revoke.
func (l *Loan) ReadAt(p []byte, offset int64) (int, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.data == nil {
		return 0, fs.ErrClosed
	}
	return l.data.ReadAt(p, offset)
}

// Revoke returns once nothing reads the data.
func (l *Loan) Revoke() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.data = nil
}
