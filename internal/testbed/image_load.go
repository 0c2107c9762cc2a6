package testbed

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
)

// imageCreated is fixed, since it counts in an image's ID.
const imageCreated = "2020-01-01T00:00:00Z"

// ImportedAs is the label that holds the name that ImportImage gave an image.
const ImportedAs = "testbed.name"

var loadedID = regexp.MustCompile(`Loaded image ID: (sha256:[0-9a-f]{64})`)

// ImportImage makes an image of one layer, and tags it now. The same name, files
// and changes give the same ID on every engine with the same image store.
// Changes are lines of a Dockerfile:
// USER, WORKDIR, ENV with one NAME=VALUE, and CMD or ENTRYPOINT with a JSON list.
func (e *Engine) ImportImage(name string, files []ImageFile, changes ...string) error {
	saved, err := savedImage(name, files, changes)
	if err == nil {
		err = e.load(name, saved)
	}
	if err != nil {
		return fmt.Errorf("import %s: %w", name, err)
	}
	return nil
}

// load tags the image itself, since an engine notes no time for a tag that comes in an archive.
func (e *Engine) load(name string, saved []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	reply, err := e.client.ImageLoad(ctx, bytes.NewReader(saved))
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	said, err := io.ReadAll(reply.Body)
	if err != nil {
		return err
	}
	// A late failure comes inside a reply that began well.
	id := loadedID.FindSubmatch(said)
	if id == nil {
		return fmt.Errorf("the engine says %s", said)
	}
	return e.client.ImageTag(ctx, string(id[1]), name)
}

// savedImage is an archive as `docker save` writes it, with no tag.
func savedImage(name string, files []ImageFile, changes []string) ([]byte, error) {
	// With the name in it, tests that share an engine share no image by chance.
	settings := container.Config{Labels: map[string]string{ImportedAs: name}}
	for _, change := range changes {
		if err := applyChange(&settings, change); err != nil {
			return nil, fmt.Errorf("%s: %w", change, err)
		}
	}
	layer, err := archive(files)
	if err != nil {
		return nil, err
	}
	config, err := json.Marshal(map[string]any{
		"architecture": runtime.GOARCH, "os": "linux", "created": imageCreated, "config": settings,
		"history": []map[string]string{{"created": imageCreated}},
		"rootfs":  map[string]any{"type": "layers", "diff_ids": []string{fmt.Sprintf("sha256:%x", sha256.Sum256(layer))}},
	})
	if err != nil {
		return nil, err
	}
	return archive([]ImageFile{
		{Path: "manifest.json", Mode: 0o644, Data: []byte(`[{"Config": "config.json", "Layers": ["layer.tar"]}]`)},
		{Path: "config.json", Mode: 0o644, Data: config},
		{Path: "layer.tar", Mode: 0o644, Data: layer},
	})
}

func applyChange(settings *container.Config, change string) error {
	switch instruction, value, _ := strings.Cut(change, " "); instruction {
	case "CMD":
		return json.Unmarshal([]byte(value), &settings.Cmd)
	case "ENTRYPOINT":
		return json.Unmarshal([]byte(value), &settings.Entrypoint)
	case "ENV":
		settings.Env = append(settings.Env, value)
	case "USER":
		settings.User = value
	case "WORKDIR":
		settings.WorkingDir = value
	default:
		return fmt.Errorf("the instruction %s is not supported", instruction)
	}
	return nil
}

// archive gives the same bytes for the same files, in whatever order they come.
func archive(files []ImageFile) ([]byte, error) {
	var content bytes.Buffer
	w := tar.NewWriter(&content)
	for _, file := range slices.SortedStableFunc(slices.Values(files), func(a, b ImageFile) int { return strings.Compare(a.Path, b.Path) }) {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: file.Path, Mode: file.Mode, Size: int64(len(file.Data)), Linkname: file.Link}
		switch {
		case file.Link != "":
			header.Typeflag = tar.TypeSymlink
		case strings.HasSuffix(file.Path, "/"):
			header.Typeflag = tar.TypeDir
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(file.Data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return content.Bytes(), err
}
