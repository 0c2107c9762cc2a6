package pki

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"slices"
	"strings"
)

const (
	tokenPrefix = "serviced1-"
	secretBytes = 16
)

// Token lets a machine find its cluster, trust it and join it.
type Token struct {
	Masters []string
	Secret  []byte
	caHash  []byte
}

// NewToken makes a token with a random secret.
func NewToken(caCert []byte, masters []string) Token {
	hash := sha256.Sum256(caCert)
	return Token{Masters: masters, Secret: randomBytes(secretBytes), caHash: hash[:]}
}

// Pins reports whether the token was made for this CA.
func (t Token) Pins(caCert []byte) bool {
	hash := sha256.Sum256(caCert)
	return bytes.Equal(hash[:], t.caHash)
}

// SecretID is the name under which a token is stored. It does not give the secret away.
func SecretID(secret []byte) string {
	hash := sha256.Sum256(secret)
	return hex.EncodeToString(hash[:])
}

// String is the token as one word, with a checksum that catches a partial paste.
func (t Token) String() string {
	body := slices.Concat(t.caHash, t.Secret, []byte(strings.Join(t.Masters, ",")))
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body)))
}

// ParseToken undoes String. It ignores the white space that a terminal may have wrapped it with.
func ParseToken(text string) (Token, error) {
	encoded, ok := strings.CutPrefix(strings.Join(strings.Fields(text), ""), tokenPrefix)
	if !ok {
		return Token{}, errors.New("that is not a join token: make one with `serviced host token POOL`")
	}
	const addressesAt = sha256.Size + secretBytes
	raw, err := base64.RawURLEncoding.DecodeString(encoded)
	end := len(raw) - crc32.Size
	if err != nil || end <= addressesAt || crc32.ChecksumIEEE(raw[:end]) != binary.BigEndian.Uint32(raw[end:]) {
		return Token{}, errors.New("the join token is cut short or damaged: copy all that `serviced host token` printed")
	}
	return Token{
		caHash:  raw[:sha256.Size],
		Secret:  raw[sha256.Size:addressesAt],
		Masters: strings.Split(string(raw[addressesAt:end]), ","),
	}, nil
}
