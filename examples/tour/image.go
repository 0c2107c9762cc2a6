package main

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"serviced/domain"
)

// shopImage is the ImageID in shop.yaml.
const shopImage = "localhost/serviced-shop:example"

// prepareRuntime settles on a runtime. For Docker it makes the image, which
// the returned function removes.
func prepareRuntime(ctx context.Context, asked domain.Runtime, program string) (domain.Runtime, func() error, error) {
	nothing := func() error { return nil }
	if asked == domain.RuntimeProcess {
		return asked, nothing, nil
	}
	if asked != "" && asked != domain.RuntimeDocker {
		return "", nil, fmt.Errorf("--runtime must be docker or process, not %q", asked)
	}
	engine, err := findEngine(ctx)
	if err != nil && asked == "" {
		fmt.Printf("No Docker engine answers, so the example runs as processes. (%v)\n", err)
		return domain.RuntimeProcess, nothing, nil
	}
	if err != nil {
		return "", nil, err
	}
	fmt.Printf("Making the image %s in the Docker engine at %s.\n", shopImage, engine.DaemonHost())
	id, err := importImage(ctx, engine, program)
	if err != nil {
		return "", nil, fmt.Errorf("make the image: %w", err)
	}
	return domain.RuntimeDocker, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		// By ID, because a tour beside this one may have taken over the name.
		if _, err := engine.ImageRemove(ctx, id, image.RemoveOptions{}); err != nil {
			return fmt.Errorf("remove the image: %w", err)
		}
		return nil
	}, nil
}

func findEngine(ctx context.Context) (*client.Client, error) {
	engine, err := client.NewClientWithOpts(client.FromEnv, client.WithAPIVersionNegotiation())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err = engine.Ping(ctx)
	return engine, err
}

// importImage makes an image of nothing but the program, and returns its ID.
func importImage(ctx context.Context, engine *client.Client, program string) (string, error) {
	content, err := os.ReadFile(program)
	if err != nil {
		return "", err
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	if err := archive.WriteHeader(&tar.Header{Name: "bin/shop", Mode: 0o755, Size: int64(len(content))}); err != nil {
		return "", err
	}
	if _, err := archive.Write(content); err != nil {
		return "", err
	}
	if err := archive.Close(); err != nil {
		return "", err
	}

	// Interrupted half-way, this could leave an image that nobody removes.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	progress, err := engine.ImageImport(ctx, image.ImportSource{Source: &layer, SourceName: "-"}, shopImage, image.ImportOptions{})
	if err != nil {
		return "", err
	}
	defer progress.Close()
	said, err := io.ReadAll(progress)
	if err != nil {
		return "", err
	}
	if bytes.Contains(said, []byte(`"errorDetail"`)) {
		return "", fmt.Errorf("the engine says %s", said)
	}
	made, err := engine.ImageInspect(ctx, shopImage)
	return made.ID, err
}
