package domain

import (
	"cmp"
	"strings"
	"time"
)

// ShortImageID is the ID of an image or a container as the Docker client shows it.
func ShortImageID(id string) string {
	id = strings.TrimPrefix(id, "sha256:")
	return id[:min(len(id), 12)]
}

// ImagePin names an image by its content.
type ImagePin struct {
	// ID is a digest of its layers and settings, which is the same on every engine.
	ID string
	// EngineID is what Docker called it on the host where it was found, if that is known.
	EngineID string `json:",omitempty"`
	// Digest is a name under which a registry may have it.
	Digest string `json:",omitempty"`
	// Base is set if the image was committed from a shell: it is the ID that the name stood for before any commit.
	Base string `json:",omitempty"`
}

// Short is for people, who know an image by Docker's ID.
func (p ImagePin) Short() string { return ShortImageID(cmp.Or(p.EngineID, p.ID)) }

// InRegistry reports whether the Digest is known to be a registry's. Docker's containerd image store
// gives one to every image, even if it was built there, and uses that as its ID.
func (p ImagePin) InRegistry() bool {
	return p.Digest != "" && !strings.HasSuffix(p.Digest, "@"+p.EngineID)
}

// Shell is what the spec of a shell has, and that of an instance lacks.
type Shell struct {
	// Ticket lets its host copy the image, as an assignment would.
	Ticket []byte `json:",omitempty"`
	// SaveAs keeps its container under this name.
	SaveAs string `json:",omitempty"`
}

// SavedShell is the container of a shell that has a SaveAs.
type SavedShell struct {
	Name, ContainerID string
	ServiceID, Path   string
	// Image is the service's ImageID, and Base the ID of the image that it was made from.
	Image, Base string
	Running     bool `json:",omitempty"`
	CreatedAt   time.Time
}
