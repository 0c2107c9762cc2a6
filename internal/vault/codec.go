package vault

import (
	"bytes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"runtime"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/restic/chunker"
	"golang.org/x/crypto/chacha20poly1305"
)

// ID names a blob by its content.
type ID [32]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

var (
	// ErrDamaged marks what the store has lost or garbled, as opposed to a store that cannot be reached.
	ErrDamaged = errors.New("the snapshot store is damaged")
	// ErrWrongKey marks an object that is whole, but was not written with the key that was given.
	ErrWrongKey = errors.New("wrong key for the snapshot store")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrDamaged, fmt.Errorf(format, args...))
}

// readError tells the loss of an object from a failure to ask for it.
func readError(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return damaged("%s is missing: %w", name, fs.ErrNotExist)
	}
	return fmt.Errorf("read %s of the snapshot store: %w", name, err)
}

const (
	magic         = "SVVAULT"
	formatVersion = 1
	keyIDSize     = 8
	headerSize    = len(magic) + 1 + keyIDSize

	// The first byte of a blob says how the rest is encoded.
	encodingRaw  = 0
	encodingZstd = 1

	plainPolynomial = chunker.Pol(0x3DA3358B4DC173)
)

// codec turns blobs and records into what is stored, and back.
type codec struct {
	idKey      []byte      // nil without a key
	aead       cipher.AEAD // likewise
	keyID      [keyIDSize]byte
	polynomial chunker.Pol
	encoder    *zstd.Encoder
	decoder    *zstd.Decoder
}

// workers is how many blobs are compressed at once. Applications need the other cores.
func workers() int { return min(runtime.GOMAXPROCS(0), 4) }

func newCodec(key []byte) (c *codec, err error) {
	c = &codec{polynomial: plainPolynomial}
	c.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
		zstd.WithAllLitEntropyCompression(true), zstd.WithWindowSize(maxChunk), zstd.WithEncoderConcurrency(workers()))
	if err != nil {
		return nil, err
	}
	c.decoder, err = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxChunk), zstd.WithDecoderConcurrency(workers()))
	if err != nil || len(key) == 0 {
		return c, err
	}
	keys, err := hkdf.Key(sha256.New, key, nil, "serviced vault 1", 3*32+keyIDSize)
	if err != nil {
		return nil, err
	}
	c.idKey, c.keyID = keys[:32], [keyIDSize]byte(keys[96:])
	if c.aead, err = chacha20poly1305.NewX(keys[32:64]); err != nil {
		return nil, err
	}
	// With a known polynomial, the sizes of chunks would give known files away.
	c.polynomial, err = chunker.DerivePolynomial(mathrand.NewChaCha8([32]byte(keys[64:96])))
	return c, err
}

func (c *codec) id(data []byte) (id ID) {
	if c.idKey == nil {
		return sha256.Sum256(data)
	}
	mac := hmac.New(sha256.New, c.idKey)
	mac.Write(data)
	mac.Sum(id[:0])
	return id
}

// seal appends plain to dst, encrypted if there is a key.
func (c *codec) seal(dst, plain, bound []byte) []byte {
	if c.aead == nil {
		return append(dst, plain...)
	}
	var nonce [chacha20poly1305.NonceSizeX]byte
	rand.Read(nonce[:])
	return c.aead.Seal(append(dst, nonce[:]...), nonce[:], plain, bound)
}

func (c *codec) unseal(sealed, bound []byte) (plain []byte, ok bool) {
	if c.aead == nil {
		return sealed, true
	}
	if len(sealed) < c.aead.NonceSize() {
		return nil, false
	}
	plain, err := c.aead.Open(nil, sealed[:c.aead.NonceSize()], sealed[c.aead.NonceSize():], bound)
	return plain, err == nil
}

// compress encodes a blob, in the space of scratch.
func (c *codec) compress(scratch, data []byte) []byte {
	if packed := c.encoder.EncodeAll(data, append(scratch[:0], encodingZstd)); len(packed) <= len(data) {
		return packed
	}
	return append(append(scratch[:0], encodingRaw), data...)
}

// openBlob returns the content of a stored blob in memory of its own, if that is what the ID names.
func (c *codec) openBlob(id ID, stored []byte) (data []byte, ok bool) {
	encoded, ok := c.unseal(stored, id[:])
	if !ok || len(encoded) == 0 {
		return nil, false
	}
	switch encoded[0] {
	case encodingRaw:
		data = bytes.Clone(encoded[1:])
	case encodingZstd:
		var err error
		if data, err = c.decoder.DecodeAll(encoded[1:], nil); err != nil {
			return nil, false
		}
	default:
		return nil, false
	}
	return data, c.id(data) == id
}

func (c *codec) appendHeader(dst []byte) []byte {
	return append(append(append(dst, magic...), formatVersion), c.keyID[:]...)
}

// appendRecord appends a body that is read whole: an index, a manifest or a pack's table. It opens only under that name.
func (c *codec) appendRecord(dst []byte, name string, body []byte) []byte {
	start := len(dst)
	dst = c.seal(c.appendHeader(dst), body, []byte(name))
	return append(dst, checksum(name, dst[start:])...)
}

// checksum needs no key, so that damage is never taken for a wrong key or the reverse.
func checksum(name string, record []byte) []byte {
	sum := sha256.New()
	sum.Write(append([]byte(name), 0))
	sum.Write(record)
	return sum.Sum(nil)
}

func (c *codec) openRecord(name string, record []byte) ([]byte, error) {
	end := len(record) - sha256.Size
	if end < headerSize || !bytes.HasPrefix(record, []byte(magic)) {
		return nil, damaged("%s is truncated or corrupt", name)
	}
	if version := record[len(magic)]; version > formatVersion && !onlyVersionGarbled(name, record) {
		return nil, fmt.Errorf("%s has version %d of the snapshot store's format, and this serviced reads up to version %d: upgrade it",
			name, version, formatVersion)
	}
	if !bytes.Equal(record[end:], checksum(name, record[:end])) {
		return nil, damaged("%s is truncated or corrupt: its checksum does not match", name)
	}
	switch keyID := [keyIDSize]byte(record[len(magic)+1:]); {
	case keyID == c.keyID:
	case c.aead == nil:
		return nil, fmt.Errorf("%w: %s is encrypted, and no key was given", ErrWrongKey, name)
	case keyID == [keyIDSize]byte{}:
		return nil, fmt.Errorf("%w: %s is not encrypted, though the store should be", ErrWrongKey, name)
	default:
		return nil, fmt.Errorf("%w: %s was encrypted with another", ErrWrongKey, name)
	}
	body, ok := c.unseal(record[headerSize:end], []byte(name))
	if !ok {
		return nil, damaged("%s has been altered", name)
	}
	return body, nil
}

// onlyVersionGarbled reports whether a record's checksum is that of this version.
func onlyVersionGarbled(name string, record []byte) bool {
	end := len(record) - sha256.Size
	mended := slices.Clone(record[:end])
	mended[len(magic)] = formatVersion
	return bytes.Equal(record[end:], checksum(name, mended))
}
