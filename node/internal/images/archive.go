package images

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"strings"

	"github.com/docker/docker/client"

	"serviced/domain"
)

// Save opens an image as an archive with no names in it. The size is only a guide.
// The error is domain.NotFound if there is no such image, and so is that at the archive's end if the engine had only part of it.
func (e *Engine) Save(ctx context.Context, id string) (archive io.ReadCloser, size int64, err error) {
	api, err := connect()
	if err != nil {
		return nil, 0, err
	}
	found, err := e.finder.Find(ctx, api, id, "")
	if err != nil {
		return nil, 0, err
	}
	if archive, err = api.ImageSave(ctx, []string{found.ID}); err != nil {
		return nil, 0, fmt.Errorf("save the image %s: %w", domain.ShortImageID(id), err)
	}
	return checked(archive), found.Size, nil
}

// Load adds the image in an archive, and fails unless the engine then has that ID. It never adds or moves a tag.
func (e *Engine) Load(ctx context.Context, id string, archive io.Reader) error {
	api, err := connect()
	if err != nil {
		return err
	}
	loaded, err := load(ctx, api, archive)
	if err != nil {
		return fmt.Errorf("load the image %s: %w", domain.ShortImageID(id), err)
	}
	if _, err = e.finder.Find(ctx, api, id, loaded); domain.KindOf(err) == domain.NotFound {
		return fmt.Errorf("what was loaded is not the image %s", domain.ShortImageID(id))
	}
	return err
}

// load returns the engine's ID of what it has loaded.
func load(ctx context.Context, api *client.Client, archive io.Reader) (id string, err error) {
	nameless, written := io.Pipe()
	unreadable := make(chan error, 1)
	go func() {
		err := dropNames(written, archive)
		unreadable <- err
		written.CloseWithError(err)
	}()
	defer nameless.Close()
	reply, err := api.ImageLoad(ctx, nameless, client.ImageLoadWithQuiet(true))
	if err == nil {
		defer reply.Body.Close()
		err = ReadProgress(reply.Body, func(text string) {
			if loaded, ok := strings.CutPrefix(strings.TrimSpace(text), "Loaded image ID: "); ok {
				id = loaded
			}
		})
	}
	select {
	case cause := <-unreadable:
		if cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
			return "", cause
		}
	default:
	}
	return id, err
}

// ReadProgress reads an engine's messages to their end, because a job that fails late says so inside a successful reply.
func ReadProgress(stream io.Reader, progressed func(text string)) error {
	for decoder := json.NewDecoder(stream); ; {
		var message struct {
			Stream      string
			ErrorDetail *struct{ Message string }
		}
		switch err := decoder.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.ErrorDetail != nil:
			return errors.New(message.ErrorDetail.Message)
		}
		progressed(message.Stream)
	}
}

// dropNames copies an archive, less the three places from which an engine takes tags.
func dropNames(to io.Writer, from io.Reader) error {
	in, out := tar.NewReader(from), tar.NewWriter(to)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			// A source tells of damage only at its very end.
			if _, err := io.Copy(io.Discard, from); err != nil {
				return err
			}
			return out.Close()
		} else if err != nil {
			return err
		}
		switch name := path.Clean("/" + header.Name); name {
		case "/repositories":
		case "/manifest.json", "/index.json":
			err = rewrite(out, header, in)
		default:
			if err = out.WriteHeader(header); err == nil {
				_, err = io.Copy(out, in) //nolint:gosec // it is not compressed, and is only passed on
			}
		}
		if err != nil {
			return err
		}
	}
}

func rewrite(out *tar.Writer, header *tar.Header, in io.Reader) error {
	const maxIndexBytes = 4 << 20
	var index any
	decoder := json.NewDecoder(io.LimitReader(in, maxIndexBytes))
	decoder.UseNumber()
	if err := decoder.Decode(&index); err != nil {
		return fmt.Errorf("read %s: %w", header.Name, err)
	}
	unname(index)
	text, err := json.Marshal(index)
	if err != nil {
		return err
	}
	header.Size = int64(len(text))
	if err = out.WriteHeader(header); err == nil {
		_, err = out.Write(text)
	}
	return err
}

func unname(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			unname(item)
		}
	case map[string]any:
		maps.DeleteFunc(value, func(key string, _ any) bool {
			// An engine reads the manifest's keys in any case.
			return strings.EqualFold(key, "RepoTags") || key == "io.containerd.image.name" || key == "org.opencontainers.image.ref.name"
		})
		for _, item := range value {
			unname(item)
		}
	}
}
