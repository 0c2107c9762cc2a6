package pki

import (
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
)

const (
	// OWASP's choice for argon2id where memory is dear.
	argonKiB, argonPasses, argonLanes = 19 << 10, 2, 1
	// A hash that came with a backup must not make a master spend more than this.
	maxArgonKiB, maxArgonPasses = 128 << 10, 16

	saltBytes, digestBytes = 16, 32
	argonSettings          = "m=%d,t=%d,p=%d"
	argonPrefix            = "$argon2id$v=19$"
)

// PasswordHash is an argon2id hash with its salt and settings, as a PHC string.
type PasswordHash string

type argonHash struct {
	kib, passes  uint32
	lanes        uint8
	salt, digest []byte
}

func newArgonHash() argonHash {
	return argonHash{kib: argonKiB, passes: argonPasses, lanes: argonLanes, salt: randomBytes(saltBytes)}
}

// derive normalises first, since keyboards differ in how they compose an accent.
func (a argonHash) derive(password string) []byte {
	return argon2.IDKey([]byte(norm.NFKC.String(password)), a.salt, a.passes, a.kib, a.lanes, digestBytes)
}

// HashPassword is slow by design, and takes about 20 MiB meanwhile.
func HashPassword(password string) PasswordHash {
	a, encode := newArgonHash(), base64.RawStdEncoding.EncodeToString
	return PasswordHash(fmt.Sprintf(argonPrefix+argonSettings+"$%s$%s", a.kib, a.passes, a.lanes, encode(a.salt), encode(a.derive(password))))
}

// Matches checks a password. An empty hash matches none, but takes as long to say so.
func (h PasswordHash) Matches(password string) bool {
	a, err := h.parse()
	if err != nil {
		a = newArgonHash()
	}
	return subtle.ConstantTimeCompare(a.derive(password), a.digest) == 1
}

// Validate catches a hash that is damaged, or too costly to check.
func (h PasswordHash) Validate() error {
	_, err := h.parse()
	return err
}

func (h PasswordHash) parse() (a argonHash, err error) {
	rest, known := strings.CutPrefix(string(h), argonPrefix)
	parts := strings.Split(rest, "$")
	if !known || len(parts) != 3 {
		return a, errors.New("the password's hash is not of argon2id")
	}
	var saltErr, digestErr error
	_, err = fmt.Sscanf(parts[0], argonSettings, &a.kib, &a.passes, &a.lanes)
	a.salt, saltErr = base64.RawStdEncoding.DecodeString(parts[1])
	a.digest, digestErr = base64.RawStdEncoding.DecodeString(parts[2])
	switch {
	case err != nil || saltErr != nil || digestErr != nil || len(a.digest) != digestBytes || a.passes == 0 || a.lanes == 0:
		return a, errors.New("the password's hash is damaged")
	case a.kib > maxArgonKiB || a.passes > maxArgonPasses:
		return a, errors.New("the password's hash would cost too much to check")
	}
	return a, nil
}
