package cli

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/clip"
)

const (
	bundleIndex = "index.txt"
	// maxStemBytes leaves room for a number and an extension within what file systems allow.
	maxStemBytes = 200
)

// logBundle sorts lines into files on disk, since a tar must know each file's size before its content.
type logBundle struct {
	dir      string
	group    func(domain.Record) string
	files    map[string]*bundledFile // by group
	taken    map[string]bool         // names, in lower case for the file systems that ignore it
	lines    int
	warnings []string
}

type bundledFile struct {
	name, holds string
	lines       int
}

func newLogBundle(parent string, group func(domain.Record) string) (*logBundle, error) {
	dir, err := os.MkdirTemp(parent, ".serviced-log-export-")
	return &logBundle{dir: dir, group: group, files: map[string]*bundledFile{}, taken: map[string]bool{}}, err
}

func (b *logBundle) discard() error { return os.RemoveAll(b.dir) }

func (b *logBundle) add(page api.Records) error {
	for _, warning := range page.Warnings {
		if !slices.Contains(b.warnings, warning) {
			b.warnings = append(b.warnings, warning)
		}
	}
	texts := map[*bundledFile][]byte{}
	for _, record := range page.Records {
		file := b.fileFor(b.group(record))
		texts[file] = append(append(texts[file], strings.ReplaceAll(recordLine(record, time.UTC), "\n", `\n`)...), '\n')
		file.lines++
		b.lines++
	}
	for file, text := range texts {
		if err := b.extend(file.name, text); err != nil {
			return err
		}
	}
	return nil
}

func (b *logBundle) extend(name string, text []byte) error {
	file, err := os.OpenFile(filepath.Join(b.dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

func (b *logBundle) fileFor(group string) *bundledFile {
	if b.files[group] == nil {
		stem := safeStem(group)
		name := stem + ".log"
		for n := 2; b.taken[strings.ToLower(name)]; n++ {
			name = stem + "-" + strconv.Itoa(n) + ".log"
		}
		b.files[group], b.taken[strings.ToLower(name)] = &bundledFile{name: name, holds: group}, true
	}
	return b.files[group]
}

// safeStem makes of any text a file's name that is not hidden, is no flag and leads to no other directory.
func safeStem(text string) string {
	words := strings.FieldsFunc(strings.TrimSuffix(text, ".log"), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '.'
	})
	stem := strings.TrimLeft(strings.Join(words, "_"), ".-_")
	if stem == "" {
		return "unnamed"
	}
	return clip.Bytes(stem, maxStemBytes)
}

// pack writes the files, and an index of them, as a .tgz that unpacks into one directory.
func (b *logBundle) pack(out io.Writer, dirName string, at time.Time) error {
	files := slices.SortedFunc(maps.Values(b.files), func(a, b *bundledFile) int { return strings.Compare(a.name, b.name) })
	index := bytes.NewBufferString(render([]column[*bundledFile]{
		{"File", func(f *bundledFile) string { return f.name }},
		{"Lines", func(f *bundledFile) string { return strconv.Itoa(f.lines) }},
		{"Holds", func(f *bundledFile) string { return f.holds }},
	}, files))
	for _, warning := range b.warnings {
		fmt.Fprintf(index, "\nwarning: %s\n", escape(warning))
	}
	if err := b.extend(bundleIndex, index.Bytes()); err != nil {
		return err
	}
	zipped := gzip.NewWriter(out)
	archive := tar.NewWriter(zipped)
	for _, file := range append([]*bundledFile{{name: bundleIndex}}, files...) {
		if err := packFile(archive, filepath.Join(b.dir, file.name), dirName+"/"+file.name, at); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func packFile(archive *tar.Writer, path, name string, at time.Time) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: info.Size(), ModTime: at.Truncate(time.Second)}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
