package instance

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"serviced/internal/format"
)

// version is that of every file that Save writes.
const version format.Version = 1

// ErrNewerFormat marks a file that only a later release can read.
var ErrNewerFormat = errors.New("it was written by a newer serviced")

type record struct{ Data any }

// Save writes value durably, for its owner's eyes only.
func Save(path string, value any) error { return version.WriteFile(path, record{value}) }

// Load reads what Save wrote.
func Load(path string, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err = version.Decode(data, &record{value}); err == nil {
		return nil
	}
	if head := (struct{ Format format.Version }{}); json.Unmarshal(data, &head) == nil && head.Format > version {
		err = fmt.Errorf("%w, in format %d; this one reads format %d", ErrNewerFormat, head.Format, version)
	}
	return fmt.Errorf("read %s: %w", path, err)
}
