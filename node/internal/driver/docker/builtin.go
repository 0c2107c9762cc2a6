package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"

	"serviced/domain"
	"serviced/node/internal/images"
)

// fetchBuiltin makes domain.BuiltinImage, unless the engine has it.
func (d *Driver) fetchBuiltin(ctx context.Context) error {
	if id, err := d.imageID(ctx, domain.BuiltinImage); id != "" || err != nil {
		return err
	}
	if err := d.share(ctx, domain.BuiltinImage, d.loadEmpty); err != nil {
		return fmt.Errorf("make the image %s: %w", domain.BuiltinImage, err)
	}
	return nil
}

func (d *Driver) loadEmpty(ctx context.Context, name string) error {
	archive, err := emptyImage(name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	loading, err := d.api().ImageLoad(ctx, archive)
	if err != nil {
		return err
	}
	defer loading.Body.Close()
	return images.ReadProgress(loading.Body, func(string) {})
}

// emptyImage is an image with no files, as `docker save` would write it. Unlike an import it has no date, so hosts
// that share an engine all make the same one. Check has seen to it that the engine's architecture is ours.
func emptyImage(name string) (*bytes.Buffer, error) {
	layer := make([]byte, 1024) // a tar archive's end
	config := fmt.Appendf(nil, `{"architecture":%q,"os":%q,"config":{},"rootfs":{"type":"layers","diff_ids":["sha256:%x"]}}`,
		runtime.GOARCH, runtime.GOOS, sha256.Sum256(layer))
	manifest := fmt.Appendf(nil, `[{"Config":"config.json","RepoTags":[%q],"Layers":["layer.tar"]}]`, name)

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for path, content := range map[string][]byte{"layer.tar": layer, "config.json": config, "manifest.json": manifest} {
		if err := w.WriteHeader(&tar.Header{Name: path, Mode: 0o644, Size: int64(len(content))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(content); err != nil {
			return nil, err
		}
	}
	return &archive, w.Close()
}
