package vault

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"iter"
	"slices"
)

// Stream stores an input of any length under one name, and returns its length.
// The list of its chunks is itself stored as chunks, and so on until there is one.
func (w *Writer) Stream(r io.Reader) (Ref, int64, error) {
	ids, size, err := w.Chunks(r)
	if err == nil && len(ids) == 0 {
		ids = []ID{w.add(nil, func() {})}
	}
	depth := 0
	for ; err == nil && len(ids) > 1; depth++ {
		list := make([]byte, 0, len(ids)*len(ID{}))
		for _, id := range ids {
			list = append(list, id[:]...)
		}
		ids, _, err = w.Chunks(bytes.NewReader(list))
	}
	if err != nil {
		return "", 0, err
	}
	return Ref(fmt.Sprintf("%d-%s", depth, ids[0])), size, nil
}

func (ref Ref) parse() (depth int, top ID, err error) {
	if len(ref) == 2+hex.EncodedLen(len(top)) && '0' <= ref[0] && ref[0] <= '9' && ref[1] == '-' {
		if _, err := hex.Decode(top[:], []byte(ref[2:])); err == nil {
			return int(ref[0] - '0'), top, nil
		}
	}
	return 0, top, fmt.Errorf("%q does not name a stream of the snapshot store", ref)
}

// chunksOf returns the blobs of a stream's content, and passes to lists those that list them.
func (r *Repo) chunksOf(ctx context.Context, ref Ref, lists func(ID)) ([]ID, error) {
	depth, top, err := ref.parse()
	if err != nil {
		return nil, err
	}
	ids := []ID{top}
	for range depth {
		for _, id := range ids {
			lists(id)
		}
		var list []byte
		for data, err := range r.Fetch(ctx, slices.Values(ids)) {
			if err != nil {
				return nil, err
			}
			list = append(list, data...)
		}
		if len(list)%len(top) != 0 {
			return nil, damaged("stream %s has no well-formed list of chunks", ref)
		}
		ids = make([]ID, 0, len(list)/len(top))
		for id := range slices.Chunk(list, len(top)) {
			ids = append(ids, ID(id))
		}
	}
	return ids, nil
}

// StreamIDs gives every blob that a stream needs.
func (r *Repo) StreamIDs(ctx context.Context, ref Ref, each func(ID)) error {
	ids, err := r.chunksOf(ctx, ref, each)
	for _, id := range ids {
		each(id)
	}
	return err
}

// Stream reads what Writer.Stream stored. The result must be closed, and not during a Read.
func (r *Repo) Stream(ctx context.Context, ref Ref) (io.ReadCloser, error) {
	ids, err := r.chunksOf(ctx, ref, func(ID) {})
	if err != nil {
		return nil, err
	}
	s := &streamReader{}
	s.next, s.stop = iter.Pull2(r.Fetch(ctx, slices.Values(ids)))
	return s, nil
}

type streamReader struct {
	next func() ([]byte, error, bool)
	stop func()
	rest []byte
	err  error
}

func (s *streamReader) Read(p []byte) (int, error) {
	for len(s.rest) == 0 {
		if s.err != nil {
			return 0, s.err
		}
		var more bool
		if s.rest, s.err, more = s.next(); !more {
			s.err = io.EOF
		}
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

func (s *streamReader) Close() error {
	s.stop()
	s.rest, s.err = nil, io.ErrClosedPipe
	return nil
}
