package images

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/docker/docker/api/types/image"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
)

// IDOf is the ID by which the cluster knows an image: a digest of its layers, and of the settings that its containers run with.
// An engine's own ID will not do, as Docker's two image stores give the same image different ones.
// Pins, snapshots and backups hold these, so what goes into one can never change. A hollow image has none.
func IDOf(found *image.InspectResponse) string {
	if IsHollow(found) {
		return ""
	}
	sum := sha256.New()
	add := func(values ...string) {
		fmt.Fprintf(sum, "%d\n", len(values))
		for _, value := range values {
			fmt.Fprintf(sum, "%d %s\n", len(value), value)
		}
	}
	settings := cmp.Or(found.Config, &dockerspec.DockerOCIImageConfig{})
	add(found.Architecture, settings.User, settings.WorkingDir, settings.StopSignal)
	add(found.RootFS.Layers...)
	add(settings.Env...)
	add(settings.Entrypoint...)
	add(settings.Cmd...)
	add(slices.Sorted(maps.Keys(settings.Volumes))...)
	for _, name := range slices.Sorted(maps.Keys(settings.Labels)) {
		add(name, settings.Labels[name])
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}
