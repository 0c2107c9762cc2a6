package pki

import (
	"errors"
	"fmt"
	"time"

	"serviced/internal/format"
)

const (
	keyFileFormat format.Version = 1
	// MaxKeyFileBytes leaves room for the addresses of a few hundred masters.
	MaxKeyFileBytes = 16 << 10
)

// KeyFile tells a machine which host to join as. It holds no key: the machine makes its own.
type KeyFile struct {
	HostID string
	// Token is empty in the file of a host that had joined already.
	Token   string    `json:",omitempty"`
	Expires time.Time `json:",omitzero"`
}

// Encode writes the file's content.
func (f KeyFile) Encode() []byte { return append(keyFileFormat.Encode(f), '\n') }

// ParseKeyFile undoes Encode. Its errors quote nothing of the content.
func ParseKeyFile(content []byte) (KeyFile, error) {
	var file KeyFile
	if len(content) > MaxKeyFileBytes || keyFileFormat.Decode(content, &file) != nil || file.HostID == "" {
		return KeyFile{}, errors.New("it is not a whole key file from this release's `serviced host add` or `serviced key reset`")
	}
	if file.Token != "" {
		if _, err := ParseToken(file.Token); err != nil {
			return KeyFile{}, fmt.Errorf("it is damaged, so copy it again, or make another with `serviced key reset %s`", file.HostID)
		}
	}
	return file, nil
}
