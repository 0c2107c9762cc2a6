// Package pki holds a cluster's secrets: its key, its certificate authority and its join tokens.
package pki

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
)

const (
	keyBytes   = 32
	nonceBytes = 12
)

// Key is the cluster key. Only masters hold it, and it never enters the coordinator.
type Key []byte

// NewKey makes a random key.
func NewKey() Key { return randomBytes(keyBytes) }

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // it never fails
	return b
}

// RandomID is a random hexadecimal name of the given length, which must be even.
func RandomID(length int) string { return hex.EncodeToString(randomBytes(length / 2)) }

// Validate catches a damaged key.
func (k Key) Validate() error {
	if len(k) != keyBytes {
		return fmt.Errorf("the cluster key has %d bytes, not %d", len(k), keyBytes)
	}
	return nil
}

func (k Key) mac(purpose string, data []byte) []byte {
	h := hmac.New(sha256.New, k)
	h.Write([]byte(purpose + "\x00"))
	h.Write(data)
	return h.Sum(nil)
}

// AdminToken is the credential that may do anything through the API.
func (k Key) AdminToken() string { return hex.EncodeToString(k.mac("admin token", nil)) }

// Password is the coordinator password of the named identity.
func (k Key) Password(identity string) string {
	return hex.EncodeToString(k.mac("coordinator password", []byte(identity)))
}

// Name is a content address that tells nothing about the content to those without the key.
func (k Key) Name(content []byte) string { return hex.EncodeToString(k.mac("name", content)[:12]) }

func (k Key) cipher() cipher.AEAD {
	block, err := aes.NewCipher(k.mac("seal", nil))
	if err != nil {
		panic(err) // the derived key always has a valid length
	}
	aead, err := cipher.NewGCM(block)
	if err != nil {
		panic(err) // AES always has the block size that GCM needs
	}
	return aead
}

// Seal encrypts and authenticates. Equal input gives equal output, so two masters may store one value side by side.
func (k Key) Seal(plain []byte) []byte {
	nonce := k.mac("nonce", plain)[:nonceBytes:nonceBytes]
	return k.cipher().Seal(nonce, nonce, plain, nil)
}

// Open undoes Seal.
func (k Key) Open(sealed []byte) ([]byte, error) {
	if len(sealed) >= nonceBytes {
		if plain, err := k.cipher().Open(nil, sealed[:nonceBytes], sealed[nonceBytes:], nil); err == nil {
			return plain, nil
		}
	}
	return nil, errors.New("it is damaged, or was sealed under another cluster key")
}

// StoreKey encrypts one application's part of the snapshot store with that mark. It opens no other's, so hosts may be given it.
func (k Key) StoreKey(mark, appID string) []byte {
	return k.mac("snapshot store", []byte(mark+"\x00"+appID))
}

// MetricsToken is the credential that opens every daemon's metrics. It tells nothing of the key, or of any other credential.
func (k Key) MetricsToken() string { return hex.EncodeToString(k.mac("metrics token", nil)) }
