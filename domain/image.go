package domain

import (
	"strings"
	"time"
)

// ShortImageID is the ID of an image or a container as the Docker client shows it.
func ShortImageID(id string) string {
	id = strings.TrimPrefix(id, "sha256:")
	return id[:min(len(id), 12)]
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
