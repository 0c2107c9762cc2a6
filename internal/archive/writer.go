package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"serviced/internal/filetree"
	"serviced/internal/format"
	"serviced/internal/pki"
	"serviced/internal/vault"
)

// Writer writes an archive. It must be given all that its index lists, in that order. One that is not finished needs no closing.
type Writer struct {
	out  *bufio.Writer
	zip  *gzip.Writer
	tape *tape
	tar  *filetree.TarWriter
	key  pki.Key
	at   time.Time
}

// tape sums and counts an archive as it is before compression.
type tape struct {
	hash.Hash
	at       int64
	progress func(done int64)
}

func (t *tape) Write(p []byte) (int, error) {
	t.at += int64(len(p))
	if t.progress != nil {
		t.progress(t.at)
	}
	return t.Hash.Write(p)
}

// NewWriter writes all but the data, and fills in the index's paths. With includeKey, the archive must be encrypted as a whole.
func NewWriter(to io.Writer, index *Index, records *Records, key pki.Key, includeKey bool) (*Writer, error) {
	index.KeyID = keyID(key)
	index.layOut()
	if err := index.check(records); err != nil {
		return nil, fmt.Errorf("the backup could not be restored: %w", err)
	}
	var text bytes.Buffer
	if err := json.Indent(&text, version.Encode(index), "", "  "); err != nil {
		return nil, err
	}
	sealed := key.Seal(version.Encode(sealedRecords{IndexSum: sumOf(text.Bytes()), Records: *records}))
	if text.Len() > maxIndexBytes || len(sealed) > maxRecordsBytes {
		return nil, fmt.Errorf("a backup holds at most %d MiB of definitions, templates and secrets, and an index of %d MiB", maxRecordsBytes>>20, maxIndexBytes>>20)
	}
	if format.CountValues(text.Bytes()) > maxIndexValues {
		return nil, fmt.Errorf("a backup's index holds at most %d values, five for each volume", maxIndexValues)
	}
	w := &Writer{out: bufio.NewWriterSize(to, bufferBytes), tape: &tape{Hash: sha256.New()}, key: key, at: index.TakenAt.Truncate(time.Second)}
	w.zip, _ = gzip.NewWriterLevel(w.out, gzip.BestSpeed) // the level is valid
	w.tar = filetree.NewTarWriter(io.MultiWriter(w.zip, w.tape))
	err := w.file(indexName, int64(text.Len()), &text)
	if line := pki.FormatRecoveryKey(key) + "\n"; err == nil && includeKey {
		err = w.file(keyName, int64(len(line)), strings.NewReader(line))
	}
	if err == nil {
		err = w.file(recordsName, int64(len(sealed)), bytes.NewReader(sealed))
	}
	return w, err
}

// OnProgress has progress told how many bytes have been written, before compression.
func (w *Writer) OnProgress(progress func(done int64)) { w.tape.progress = progress }

func (w *Writer) header(name string, size int64) error {
	return w.tar.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o600, ModTime: w.at})
}

func (w *Writer) file(name string, size int64, content io.Reader) error {
	if err := w.header(name, size); err != nil {
		return err
	}
	if _, err := io.Copy(w.tar, content); err != nil {
		return err
	}
	return w.tar.Flush()
}

// Image adds an image from a store.
func (w *Writer) Image(ctx context.Context, image Image, repo *vault.Repo, ref vault.Ref) error {
	content, err := repo.Stream(ctx, ref)
	if err != nil {
		return err
	}
	defer content.Close()
	return w.file(image.Path, int64(image.Size), content)
}

// Volume adds a volume from a store, less the paths in it that exclude picks, if that is not nil.
func (w *Writer) Volume(ctx context.Context, volume Volume, repo *vault.Repo, tree vault.Ref, exclude func(path string) bool) error {
	return filetree.WriteTar(ctx, repo, tree, volume.Path, w.tar, exclude, nil)
}

// Finish writes the trailer, without which nothing is restored.
func (w *Writer) Finish() error {
	if err := w.header(trailerName, int64(len(trailerOf(w.tape.Sum(nil), w.key)))); err != nil {
		return err
	}
	if _, err := io.WriteString(w.tar, trailerOf(w.tape.Sum(nil), w.key)); err != nil {
		return err
	}
	return errors.Join(w.tar.Close(), w.zip.Close(), w.out.Flush())
}
