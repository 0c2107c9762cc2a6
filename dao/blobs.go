package dao

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/klauspost/compress/zstd"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/pki"
)

const (
	chunkBytes = 512 << 10
	// inlineBytes is how much of its blobs a transaction carries itself. The rest are staged before it.
	inlineBytes  = 256 << 10
	maxBlobBytes = 256 << 20
)

// blob is an immutable record: compressed, sealed, and named by its content.
// Its node holds a header line, and then either the content or nothing, with the content in numbered children.
type blob struct {
	name   string
	sealed []byte
}

type blobHeader struct {
	Chunks int `json:",omitempty"`
}

type blobCodec struct {
	key     pki.Key
	encoder *zstd.Encoder
	decoder *zstd.Decoder
}

func newBlobCodec(key pki.Key) (*blobCodec, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return nil, fmt.Errorf("set up compression: %w", err)
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlobBytes))
	if err != nil {
		return nil, fmt.Errorf("set up compression: %w", err)
	}
	return &blobCodec{key: key, encoder: encoder, decoder: decoder}, nil
}

func (c *blobCodec) pack(record any) (blob, error) {
	plain := encode(record)
	if len(plain) > maxBlobBytes {
		return blob{}, domain.Errorf(domain.Invalid, "it takes %s, and the most that can be stored is %s", domain.Bytes(len(plain)), domain.Bytes(maxBlobBytes))
	}
	sealed := c.key.Seal(c.encoder.EncodeAll(plain, nil))
	return blob{name: c.key.Name(sealed), sealed: sealed}, nil
}

func (b blob) path() string { return child(blobsDir, b.name) }

func (b blob) inlineNode() []byte { return slices.Concat(encode(blobHeader{}), []byte("\n"), b.sealed) }

// stage writes a blob's chunks, and returns the operations that keep them from being collected as they are made current.
func (s *Store) stage(ctx context.Context, session coordinator.Session, b blob) ([]coordinator.Op, error) {
	chunks := slices.Collect(slices.Chunk(b.sealed, chunkBytes))
	header := encode(blobHeader{Chunks: len(chunks)})
	creates := []coordinator.Op{coordinator.Create(b.path(), header, s.grant)}
	keep := []coordinator.Op{coordinator.Set(b.path(), header, coordinator.AnyVersion)}
	for i, chunk := range chunks {
		path := child(b.path(), strconv.Itoa(i))
		creates = append(creates, coordinator.Create(path, chunk, s.grant))
		keep = append(keep, coordinator.Check(path, coordinator.AnyVersion))
	}
	for _, op := range creates {
		err := session.Commit(ctx, op)
		if errors.Is(err, coordinator.ErrUncertain) {
			return nil, coordinator.ErrUnavailable // nothing refers to it yet
		}
		if err != nil && !errors.Is(err, coordinator.ErrExists) {
			return nil, err
		}
	}
	return keep, nil
}

func loadBlob[T any](ctx context.Context, codec *blobCodec, session coordinator.Session, name string) (record *T, err error) {
	path := child(blobsDir, name)
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot read %s: %w", path, err)
		}
	}()
	node, err := session.Get(ctx, path, nil)
	if err != nil {
		return nil, err
	}
	line, inline, _ := bytes.Cut(node.Data, []byte("\n"))
	header, err := decode[blobHeader](line)
	if err != nil {
		return nil, err
	}
	sealed := slices.Clip(inline)
	for i := range header.Chunks {
		chunk, err := session.Get(ctx, child(path, strconv.Itoa(i)), nil)
		if err != nil {
			return nil, err
		}
		sealed = append(sealed, chunk.Data...)
	}
	return unpack[T](codec, sealed)
}

func unpack[T any](codec *blobCodec, sealed []byte) (*T, error) {
	compressed, err := codec.key.Open(sealed)
	if err != nil {
		return nil, err
	}
	plain, err := codec.decoder.DecodeAll(compressed, nil)
	if err != nil {
		return nil, err
	}
	return decode[T](plain)
}

// LoadTemplate reads a stored template whole.
func (s *Store) LoadTemplate(ctx context.Context, t *Template) (*domain.Template, error) {
	session, err := s.awaitSession(ctx)
	if err != nil {
		return nil, s.explain(err)
	}
	whole, err := loadBlob[domain.Template](ctx, s.blobs, session, t.Blob)
	return whole, s.explain(err)
}

// Revision is one of an application's revisions, or nil if that has been collected.
func (s *Store) Revision(ctx context.Context, appID, name string) (*Revision, error) {
	if revision := s.cachedRevision(appID, name); revision != nil {
		return revision, nil
	}
	session, err := s.awaitSession(ctx)
	if err != nil {
		return nil, s.explain(err)
	}
	revision, err := s.revision(ctx, session, appID, name)
	if errors.Is(err, coordinator.ErrNoNode) {
		return nil, nil
	}
	return revision, s.explain(err)
}

func (s *Store) cachedRevision(appID, name string) *Revision {
	if app := s.App(appID); app != nil && app.Name == name {
		return app.Revision
	}
	return s.revisions.get(name)
}

func (s *Store) revision(ctx context.Context, session coordinator.Session, appID, name string) (*Revision, error) {
	if revision := s.cachedRevision(appID, name); revision != nil {
		return revision, nil
	}
	record, err := loadBlob[revisionRecord](ctx, s.blobs, session, name)
	if err != nil {
		return nil, err
	}
	revision := newRevision(name, record.Services)
	if len(revision.Services) == 0 {
		return nil, fmt.Errorf("revision %s has no root service", name)
	}
	s.revisions.put(revision)
	return revision, nil
}
