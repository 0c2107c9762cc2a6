package images

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/docker/docker/api/types/image"

	"serviced/domain"
)

// Incomplete says why an engine may have only part of an image that it has pulled. See https://github.com/moby/moby/issues/49784.
const Incomplete = "Docker has kept only part of it, as its containerd image store did until September 2026 when it had a layer in another form; " +
	"upgrade Docker, or pull the image on another host"

// IsHollow reports whether an engine tells nothing of an image's content. It would run it, but we could not give it its user or its command.
func IsHollow(found *image.InspectResponse) bool {
	return found.Architecture == "" && len(found.RootFS.Layers) == 0
}

// checkedArchive ends in an error if a part of the image was not in it. An engine leaves those out without a word.
type checkedArchive struct {
	*io.PipeReader
	source io.Closer
}

func checked(archive io.ReadCloser) checkedArchive {
	const piece = 256 << 10
	from, to := io.Pipe()
	go func() { to.CloseWithError(checkWhole(bufio.NewReaderSize(io.TeeReader(archive, to), piece))) }()
	return checkedArchive{from, archive}
}

func (a checkedArchive) Close() error { return errors.Join(a.PipeReader.Close(), a.source.Close()) }

// checkWhole reads an archive to its end. The error is domain.NotFound if that lacks a part, since another host may have them all.
func checkWhole(archive io.Reader) error {
	var manifests []manifest
	members := map[string]bool{}
	for in := tar.NewReader(archive); ; {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		name := path.Clean(header.Name)
		if members[name] = true; name == "manifest.json" {
			if err := json.NewDecoder(in).Decode(&manifests); err != nil {
				return fmt.Errorf("read %s: %w", name, err)
			}
		}
	}
	lacks := func(name string) bool { return !members[path.Clean(name)] }
	if len(manifests) == 0 || lacks(manifests[0].Config) || slices.ContainsFunc(manifests[0].Layers, lacks) {
		return domain.Errorf(domain.NotFound, "%s", Incomplete)
	}
	_, err := io.Copy(io.Discard, archive)
	return err
}
