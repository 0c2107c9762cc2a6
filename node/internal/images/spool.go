package images

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"time"

	"github.com/docker/docker/client"

	"serviced/domain"
)

// spooled is an image's archive in a file, whose members can be read in any order.
type spooled struct {
	file     *os.File
	members  map[string]*io.SectionReader
	manifest manifest
}

type manifest struct {
	Config string
	Layers []string
}

// imageConfig keeps the keys that it does not know.
type imageConfig map[string]json.RawMessage

func spool(ctx context.Context, api *client.Client, id, dir string) (*spooled, error) {
	file, err := scratchFile(dir)
	if err != nil {
		return nil, err
	}
	s := &spooled{file: file, members: map[string]*io.SectionReader{}}
	archive, err := api.ImageSave(ctx, []string{id})
	if err == nil {
		defer archive.Close()
		err = s.read(archive)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("copy the image %s to %s: %w", domain.ShortImageID(id), dir, err), file.Close())
	}
	return s, nil
}

func (s *spooled) read(archive io.Reader) error {
	links := map[string]string{} // a layer that is in an image twice
	for in, end := tar.NewReader(archive), int64(0); ; {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		size, err := io.Copy(s.file, in) //nolint:gosec // the engine's own archive, which is not compressed
		if err != nil {
			return err
		}
		name := path.Clean(header.Name)
		if header.Typeflag == tar.TypeSymlink {
			links[name] = path.Clean(path.Dir(name) + "/" + header.Linkname)
		}
		s.members[name], end = io.NewSectionReader(s.file, end, size), end+size
	}
	for name, target := range links {
		s.members[name] = s.members[target]
	}
	var manifests []manifest
	if err := s.decode("manifest.json", &manifests); err != nil {
		return err
	}
	if len(manifests) != 1 {
		return fmt.Errorf("its archive holds %d images", len(manifests))
	}
	s.manifest = manifests[0]
	return nil
}

func (s *spooled) open(name string) (*io.SectionReader, error) {
	member := s.members[path.Clean(name)]
	if member == nil {
		return nil, fmt.Errorf("the image's archive lacks %s", name)
	}
	return io.NewSectionReader(member, 0, member.Size()), nil
}

func (s *spooled) decode(name string, value any) error {
	member, err := s.open(name)
	if err != nil {
		return err
	}
	return json.NewDecoder(member).Decode(value)
}

func (s *spooled) config() (config imageConfig, err error) {
	return config, s.decode(s.manifest.Config, &config)
}

// rebuild writes an archive of base's layers and settings, with a filtered copy of this image's top layer if that is one more.
func (s *spooled) rebuild(to io.Writer, base imageConfig, scratch *os.File, comment string, omit func(string) bool) error {
	var root struct {
		Type    string   `json:"type"`
		DiffIDs []string `json:"diff_ids"`
	}
	if err := json.Unmarshal(base["rootfs"], &root); err != nil {
		return fmt.Errorf("read the image's layers: %w", err)
	}
	if len(s.manifest.Layers) != len(root.DiffIDs)+1 {
		return fmt.Errorf("the engine made %d layers of an image of %d", len(s.manifest.Layers), len(root.DiffIDs))
	}
	var layers []*io.SectionReader
	for _, name := range s.manifest.Layers {
		layer, err := s.open(name)
		if err != nil {
			return err
		}
		layers = append(layers, layer)
	}
	top := len(layers) - 1
	filtered, diffID, err := filterInto(scratch, layers[top], omit)
	if err != nil {
		return fmt.Errorf("copy the container's changes: %w", err)
	}
	layers[top], root.DiffIDs = filtered, append(root.DiffIDs, diffID)

	now := time.Now().UTC()
	config := map[string]any{"created": now, "rootfs": root}
	for key, value := range base {
		// The last three tell of the container that the base was committed from.
		if !slices.Contains([]string{"created", "rootfs", "history", "container", "container_config", "comment"}, key) {
			config[key] = value
		}
	}
	var history []any
	if json.Unmarshal(base["history"], &history) == nil && len(history) > 0 {
		config["history"] = append(history, map[string]any{"created": now, "created_by": comment})
	}
	return writeArchive(to, config, layers)
}

func filterInto(scratch *os.File, layer io.Reader, omit func(string) bool) (filtered *io.SectionReader, diffID string, err error) {
	buffered := bufio.NewReader(layer)
	layer = buffered
	if start, _ := buffered.Peek(2); bytes.Equal(start, []byte{0x1f, 0x8b}) { // as in the containerd image store
		if layer, err = gzip.NewReader(buffered); err != nil {
			return nil, "", err
		}
	}
	sum := sha256.New()
	if err := filterLayer(io.MultiWriter(scratch, sum), layer, omit); err != nil {
		return nil, "", err
	}
	size, err := scratch.Seek(0, io.SeekCurrent)
	return io.NewSectionReader(scratch, 0, size), fmt.Sprintf("sha256:%x", sum.Sum(nil)), err
}

func writeArchive(to io.Writer, config any, layers []*io.SectionReader) error {
	out, index := tar.NewWriter(to), manifest{Config: "config.json"}
	add := func(name string, size int64, content io.Reader) error {
		err := out.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size})
		if err == nil {
			_, err = io.Copy(out, content)
		}
		return err
	}
	addJSON := func(name string, value any) error {
		text, err := json.Marshal(value)
		if err != nil {
			return err
		}
		return add(name, int64(len(text)), bytes.NewReader(text))
	}
	for i, layer := range layers {
		index.Layers = append(index.Layers, fmt.Sprintf("%d.tar", i))
		if err := add(index.Layers[i], layer.Size(), layer); err != nil {
			return err
		}
	}
	return errors.Join(addJSON(index.Config, config), addJSON("manifest.json", []manifest{index}), out.Close())
}
