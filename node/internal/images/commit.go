package images

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"serviced/domain"
	"serviced/node/internal/instance"
)

const (
	// ownDir is where a container sees all of our mounts.
	ownDir = "/.serviced"
	// commitRepository names committed images, which `docker image prune` would otherwise take.
	commitRepository = "serviced-commit"
)

// Commit makes an image of a saved shell: its base, with that image's own settings, and one layer of what the operator changed.
// An engine's commit keeps the container's variables and labels whatever it is told, so that is only a draft, which is rewritten in scratchDir.
func (s Shells) Commit(ctx context.Context, containerID, scratchDir string) (imageID string, err error) {
	shell, err := s.stopped(ctx, containerID)
	if err != nil {
		return "", err
	}
	api, err := connect()
	if err != nil {
		return "", err
	}
	base, err := spool(ctx, api, shell.engineBase, scratchDir)
	if err != nil {
		return "", err
	}
	settings, err := base.config()
	if err = errors.Join(err, base.file.Close()); err != nil {
		return "", err
	}
	draft, err := spoolDraft(ctx, api, containerID, scratchDir)
	if err != nil {
		return "", err
	}
	defer draft.file.Close()
	layer, err := scratchFile(scratchDir)
	if err != nil {
		return "", err
	}
	defer layer.Close()

	archive, written := io.Pipe()
	defer archive.Close()
	go func() {
		written.CloseWithError(draft.rebuild(written, settings, layer, "serviced snapshot commit "+shell.Name, func(name string) bool {
			return within(name, ownDir) || name == instance.ProfileFile || strings.HasPrefix(name, instance.SecretsDir+"/") || slices.Contains(shell.written, name)
		}))
	}()
	if imageID, err = loadCommitted(ctx, api, archive); err != nil {
		return "", fmt.Errorf("load the new image: %w", err)
	}
	return imageID, nil
}

func loadCommitted(ctx context.Context, api *client.Client, archive io.Reader) (imageID string, err error) {
	loaded, err := load(ctx, api, archive)
	if err != nil {
		return "", err
	}
	found, err := inspect(ctx, api, loaded)
	if err != nil {
		return "", err
	}
	imageID = IDOf(found)
	return imageID, api.ImageTag(ctx, loaded, commitRepository+":"+domain.ShortImageID(imageID))
}

func within(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

func spoolDraft(ctx context.Context, api *client.Client, containerID, dir string) (*spooled, error) {
	// A commit that is cut off would land all the same, and leave its draft behind.
	lasting := context.WithoutCancel(ctx)
	draft, err := api.ContainerCommit(lasting, containerID, container.CommitOptions{})
	if err != nil {
		return nil, fmt.Errorf("commit the container: %w", err)
	}
	defer func() { _, _ = api.ImageRemove(lasting, draft.ID, image.RemoveOptions{}) }() // it has no name, so any prune takes it
	return spool(ctx, api, draft.ID, dir)
}

// scratchFile has no name, so that a crash leaves nothing behind.
func scratchFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "commit-*")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// filterLayer copies a layer, less the files that omit names and the hard links to those.
func filterLayer(to io.Writer, from io.Reader, omit func(name string) bool) error {
	in, out := tar.NewReader(from), tar.NewWriter(to)
	for {
		header, err := in.Next()
		switch {
		case errors.Is(err, io.EOF):
			return out.Close()
		case err != nil:
			return err
		case omit(path.Clean("/" + header.Name)), header.Typeflag == tar.TypeLink && omit(path.Clean("/"+header.Linkname)):
			continue
		}
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(out, in); err != nil { //nolint:gosec // the engine's own layer, which is no larger than the container
			return err
		}
	}
}
