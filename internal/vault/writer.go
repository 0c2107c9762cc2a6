package vault

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/restic/chunker"
)

// Chunks average 512 KiB. That is about what one changed byte costs, and it makes two million of a terabyte.
const (
	minChunk  = 256 << 10
	chunkBits = 18
	maxChunk  = 2 << 20
	// usualChunk holds nineteen chunks in twenty. A larger one gets memory of its own.
	usualChunk = 1 << 20
	// blobSlack is more than encoding and sealing add to a chunk.
	blobSlack = 4 << 10
)

var errClosed = errors.New("the snapshot store's writer is closed")

// Writer adds blobs to a repository. It is safe for concurrent use. After a failure to store, every call fails.
type Writer struct {
	repo   *Repo
	ctx    context.Context
	fail   context.CancelCauseFunc
	packer *packer

	// adding is read-locked from when a blob is claimed until the packer has it,
	// so that Flush also covers a blob that its caller left to another goroutine.
	adding sync.RWMutex
	// scratch has one buffer for each blob that may be compressed at once.
	scratch                  chan []byte
	heads, buffers, chunkers sync.Pool
}

// NewWriter starts a Writer, which must be closed.
func (r *Repo) NewWriter(ctx context.Context) *Writer {
	w := &Writer{repo: r, scratch: make(chan []byte, workers())}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	w.packer = newPacker(w.ctx, w.fail, r)
	for range cap(w.scratch) {
		w.scratch <- nil
	}
	w.heads.New = func() any { return new([minChunk]byte) }
	w.buffers.New = func() any { return new([usualChunk]byte) }
	w.chunkers.New = func() any { return chunker.New(nil, r.codec.polynomial) }
	return w
}

// Chunks stores an input as content-defined chunks, and returns them with its length. An empty one has none.
func (w *Writer) Chunks(r io.Reader) (ids []ID, size int64, err error) {
	if w.ctx.Err() != nil {
		return nil, 0, context.Cause(w.ctx)
	}
	in := &strictReader{r: r}
	first := w.heads.Get().(*[minChunk]byte)
	release := func() { w.heads.Put(first) }
	n, err := io.ReadFull(in, first[:])
	switch {
	case in.err != nil || n == 0:
		release()
		return nil, 0, in.err
	case err != nil:
		return []ID{w.add(first[:n], release)}, int64(n), nil
	}
	defer release()
	if ids, size, err = w.split(io.MultiReader(bytes.NewReader(first[:n]), in)); in.err != nil {
		return nil, 0, in.err
	}
	return ids, size, err
}

func (w *Writer) split(r io.Reader) (ids []ID, size int64, err error) {
	splitter := w.chunkers.Get().(*chunker.Chunker)
	defer w.chunkers.Put(splitter)
	splitter.ResetWithBoundaries(r, w.repo.codec.polynomial, minChunk, maxChunk)
	splitter.SetAverageBits(chunkBits)
	for w.ctx.Err() == nil {
		buffer := w.buffers.Get().(*[usualChunk]byte)
		chunk, err := splitter.Next(buffer[:0])
		if errors.Is(err, io.EOF) {
			w.buffers.Put(buffer)
			return ids, size, nil
		} else if err != nil {
			return nil, 0, err
		}
		ids, size = append(ids, w.add(chunk.Data, func() { w.buffers.Put(buffer) })), size+int64(chunk.Length)
	}
	return nil, 0, context.Cause(w.ctx)
}

// strictReader ends at an error, and keeps it. The chunker would take a source's io.ErrUnexpectedEOF for its proper end.
type strictReader struct {
	r     io.Reader
	ended bool
	err   error
}

func (s *strictReader) Read(p []byte) (int, error) {
	if s.ended {
		return 0, io.EOF
	}
	n, err := s.r.Read(p)
	if s.ended = err != nil; s.ended && err != io.EOF { // only io.EOF itself is a proper end
		s.err, err = err, io.EOF
	}
	return n, err
}

// add stores a blob in the background unless it is known, and calls release when it is done with data.
func (w *Writer) add(data []byte, release func()) ID {
	id := w.repo.codec.id(data)
	w.adding.RLock()
	if w.repo.Has(id) || !w.packer.claim(id) {
		w.adding.RUnlock()
		release()
		return id
	}
	scratch := <-w.scratch
	go func() {
		defer w.adding.RUnlock()
		scratch = w.repo.codec.compress(scratch, data)
		release()
		w.packer.add(id, func(pack []byte) []byte { return w.repo.codec.seal(pack, scratch, id[:]) })
		w.scratch <- scratch
	}()
	return id
}

// Flush returns once all that was added is durable, and the Repo can read it. index lists it, and is empty if nothing was new.
// added is the size of the objects that were written. The Writer may go on, and gives another index next time.
func (w *Writer) Flush() (index string, added int64, err error) {
	w.adding.Lock()
	defer w.adding.Unlock()
	written, added, err := w.packer.flush()
	if err != nil || len(written.indexes) == 0 {
		return "", 0, err
	}
	w.repo.adopt(written)
	return written.indexes[0], added, nil
}

// Close abandons what has not been flushed, and returns once nothing is being written.
func (w *Writer) Close() {
	w.fail(errClosed)
	w.adding.Lock()
	defer w.adding.Unlock()
	w.packer.uploads.Wait()
}
