package archive

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"

	"serviced/domain"
	"serviced/internal/filetree"
	"serviced/internal/format"
	"serviced/internal/pki"
)

// ErrNoKey means that an archive does not hold its recovery key, and none was given.
var ErrNoKey = domain.Errorf(domain.Invalid, "the archive needs its recovery key")

// Reader reads an archive. It must be asked for all that the Index lists, in that order. No data is to be trusted before Finish.
type Reader struct {
	Index   Index
	Records Records

	in   *source
	tape *tape
	tar  *filetree.TarReader
	key  pki.Key
	// ahead is the member after a volume's last.
	ahead *tar.Header
	holes int64
}

// source remembers its failure, which is then told from that of whoever is given the data.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil {
		s.err = err
	}
	return n, err
}

func damaged(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return domain.Errorf(domain.Invalid, "the archive is cut short")
	}
	return domain.Errorf(domain.Invalid, "the archive is damaged or cannot be read: %v", err)
}

// Open reads all but the data. The key may be nil for an archive that holds its own.
func Open(from io.Reader, key pki.Key) (*Reader, error) {
	zip, err := gzip.NewReader(bufio.NewReaderSize(from, bufferBytes))
	if errors.Is(err, gzip.ErrHeader) {
		return nil, domain.Errorf(domain.Invalid, "this is not a backup: it is not compressed with gzip")
	} else if err != nil {
		return nil, damaged(err)
	}
	r := &Reader{in: &source{Reader: bufio.NewReaderSize(zip, bufferBytes)}, tape: &tape{Hash: sha256.New()}, key: key}
	r.tar = filetree.NewTarReader(io.TeeReader(r.in, r.tape))
	if first, err := r.peek(); err != nil {
		return nil, err
	} else if first.Name != indexName {
		return nil, domain.Errorf(domain.Invalid, "this is not a backup that this serviced can read: it starts with %.100q, and not with %s", first.Name, indexName)
	}
	text, err := r.readFile(indexName, maxIndexBytes)
	if err != nil {
		return nil, err
	}
	if format.CountValues(text) > maxIndexValues {
		return nil, damaged(fmt.Errorf("%s holds more than %d values", indexName, maxIndexValues))
	}
	if err := version.Decode(text, &r.Index); err != nil {
		return nil, domain.Errorf(domain.Invalid, "cannot read the archive's %s: %v", indexName, err)
	}
	if err := r.findKey(); err != nil {
		return nil, err
	}
	return r, r.openRecords(sumOf(text))
}

func (r *Reader) findKey() error {
	next, err := r.peek()
	if err != nil {
		return err
	}
	if next.Name == keyName {
		text, err := r.readFile(keyName, maxSmallBytes)
		if err != nil {
			return err
		}
		if r.key, err = pki.ParseRecoveryKey(string(text)); err != nil {
			return damaged(fmt.Errorf("%s: %w", keyName, err))
		}
	}
	switch {
	case r.key == nil:
		return ErrNoKey
	case keyID(r.key) != r.Index.KeyID:
		return domain.Errorf(domain.Invalid, "the recovery key is not that of cluster %.100q, which made the archive", r.Index.Cluster)
	default:
		return nil
	}
}

func (r *Reader) openRecords(indexSum string) error {
	sealed, err := r.readFile(recordsName, maxRecordsBytes)
	if err != nil {
		return err
	}
	plain, err := r.key.Open(sealed)
	if err != nil {
		return damaged(fmt.Errorf("%s does not open", recordsName))
	}
	var records sealedRecords
	if err := version.Decode(plain, &records); err != nil {
		return domain.Errorf(domain.Invalid, "cannot read the archive's %s: %v", recordsName, err)
	}
	if records.IndexSum != indexSum {
		return damaged(fmt.Errorf("%s has been changed", indexName))
	}
	r.Records = records.Records
	if err := r.Index.check(&r.Records); err != nil {
		return damaged(err)
	}
	return nil
}

// OnProgress has progress told how many bytes have been read, after decompression.
func (r *Reader) OnProgress(progress func(done int64)) { r.tape.progress = progress }

func (r *Reader) peek() (*tar.Header, error) {
	if r.ahead != nil {
		return r.ahead, nil
	}
	header, err := r.tar.Next()
	if err != nil {
		return nil, damaged(err)
	}
	if r.tar.ReadsHoles(header) {
		if header.Size > maxHoleBytes-r.holes {
			return nil, damaged(fmt.Errorf("with %.200q, sparse files in a form that serviced does not write expand to more than %s", header.Name, domain.Bytes(maxHoleBytes)))
		}
		r.holes += header.Size
	}
	r.ahead = header
	return header, nil
}

// enter moves to a member that must be the next, and a file of at most some size.
func (r *Reader) enter(name string, most int64) (size int64, _ error) {
	header, err := r.peek()
	switch {
	case err != nil:
		return 0, err
	case header.Name != name || header.Typeflag != tar.TypeReg:
		return 0, damaged(fmt.Errorf("it has %.200q where the file %s should be", header.Name, name))
	case header.Size > most:
		return 0, damaged(fmt.Errorf("%s is larger than %s", name, domain.Bytes(most)))
	}
	r.ahead = nil
	return header.Size, nil
}

func (r *Reader) readFile(name string, most int64) ([]byte, error) {
	size, err := r.enter(name, most)
	if err != nil {
		return nil, err
	}
	content := make([]byte, size)
	if _, err := io.ReadFull(r.tar, content); err != nil {
		return nil, damaged(err)
	}
	return content, nil
}

// blame is the archive's own fault, if one lies behind a failure to take its data.
func (r *Reader) blame(err error) error {
	if err != nil && r.in.err != nil {
		return damaged(r.in.err)
	}
	return err
}

// Image hands an image to take, or passes over it if that is nil.
func (r *Reader) Image(image Image, take func(io.Reader) error) error {
	if _, err := r.enter(image.Path, int64(image.Size)); err != nil || take == nil {
		return err
	}
	return r.blame(take(r.tar))
}

// Volume hands a volume's members to add, as filetree.Importer takes them, or passes over them if that is nil.
func (r *Reader) Volume(volume Volume, add func(name string, header *tar.Header, data io.Reader) error) error {
	for first := true; ; first = false {
		header, err := r.peek()
		if err != nil {
			return err
		}
		name, inside := strings.CutPrefix(header.Name, volume.Path+"/")
		switch {
		case first && (!inside || name != ""):
			return damaged(fmt.Errorf("it has %.200q where the directory %s should be", header.Name, volume.Path))
		case !inside:
			return nil
		}
		if r.ahead = nil; add != nil {
			if err := add(name, header, r.tar); err != nil {
				return r.blame(err)
			}
		}
	}
}

// Finish checks that all that was read is what was written, and that nothing follows.
func (r *Reader) Finish() error {
	if _, err := r.peek(); err != nil {
		return err
	}
	want := trailerOf(r.tape.Sum(nil), r.key)
	got, err := r.readFile(trailerName, maxSmallBytes)
	if err != nil {
		return err
	}
	if string(got) != want {
		return damaged(errors.New("its checksum does not match"))
	}
	if _, err = r.tar.Next(); errors.Is(err, io.EOF) {
		if _, err = io.ReadFull(r.in, make([]byte, 1)); errors.Is(err, io.EOF) {
			return nil
		}
	}
	if err == nil {
		err = errors.New("it goes on after its end")
	}
	return damaged(err)
}

// Verify reads the whole of an archive that has just been opened.
func (r *Reader) Verify() error {
	for _, image := range r.Index.Images {
		if err := r.Image(image, nil); err != nil {
			return err
		}
	}
	for _, app := range r.Index.Apps {
		for _, volume := range app.Volumes {
			if err := r.Volume(volume, nil); err != nil {
				return err
			}
		}
	}
	return r.Finish()
}
