package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"serviced/domain/api"
)

// maxDocumentBytes is the most that a master accepts.
const maxDocumentBytes = 32 << 20

// readDocument reads a file as it was saved, or standard input for "-".
func (s *session) readDocument(path string) (api.Document, error) {
	if path == "-" {
		if isTerminal(s.App.Reader) {
			s.notef("Reading from standard input; end with Ctrl-D.")
		}
		return s.readAll("stdin", s.App.Reader)
	}
	file, err := os.Open(path)
	if err != nil {
		return api.Document{}, err
	}
	defer file.Close()
	return s.readAll(path, file)
}

// readSecretDocument reads the file that a flag names. It never repeats a secret that was given in place of that name.
func (s *session) readSecretDocument(flag string) (api.Document, error) {
	file, err := s.readDocument(s.String(flag))
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		return file, usageErrorf("cannot read the file that --%s names: %w; it takes the name of a file, or - for standard input", flag, fault.Err)
	}
	return file, err
}

func (s *session) readAll(name string, from io.Reader) (api.Document, error) {
	content, err := s.interruptible(name, func() ([]byte, error) { return io.ReadAll(io.LimitReader(from, maxDocumentBytes+1)) })
	switch {
	case err != nil:
		return api.Document{}, err
	case len(content) > maxDocumentBytes:
		return api.Document{}, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxDocumentBytes>>20)
	case len(bytes.TrimSpace(content)) == 0:
		return api.Document{}, fmt.Errorf("%s is empty; nothing was changed", name)
	}
	return api.Document{Name: name, Content: content}, nil
}

// interruptible gives up when the command is interrupted, although the read itself cannot be.
func (s *session) interruptible(name string, read func() ([]byte, error)) ([]byte, error) {
	var content []byte
	done := make(chan error, 1)
	go func() {
		var err error
		content, err = read()
		done <- err
	}()
	select {
	case <-s.ctx.Done():
		return nil, fmt.Errorf("interrupted while reading %s; nothing was changed", name)
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
		return content, nil
	}
}
