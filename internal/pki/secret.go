package pki

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	// secretPrefix lets a scanner find a secret that has leaked.
	secretPrefix = "svd_"
	secretDigits = 40
	stampDigits  = 12
)

// NewSecret makes what a person or a script shows to the API. It is safe in a header, a cookie, a URL and a shell.
func (k Key) NewSecret() string {
	body := secretPrefix + RandomID(secretDigits)
	return body + k.stamp(body)
}

func (k Key) stamp(body string) string {
	return hex.EncodeToString(k.mac("secret stamp", []byte(body)))[:stampDigits]
}

// IsSecret reports whether text has the form that NewSecret gives, in any cluster.
func IsSecret(text string) bool {
	return strings.HasPrefix(text, secretPrefix) && len(text) == len(secretPrefix)+secretDigits+stampDigits
}

// Issued reports whether a secret was made with this key, so that a stranger's guess is turned away with no look-up.
// It does not say that the secret still holds.
func (k Key) Issued(secret string) bool {
	end := len(secret) - stampDigits
	return IsSecret(secret) && hmac.Equal([]byte(secret[end:]), []byte(k.stamp(secret[:end])))
}

// Fingerprint names a certificate, given in DER, so that a person can compare it.
func Fingerprint(cert []byte) string {
	sum := sha256.Sum256(cert)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// TokenHash recognises an API token, and does not give it away.
func TokenHash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// IsTokenHash reports whether text has the form that TokenHash gives.
func IsTokenHash(text string) bool {
	sum, err := hex.DecodeString(text)
	return err == nil && len(sum) == sha256.Size
}
