package domain

import "strings"

// ShortImageID is an image's ID as `docker images` shows it.
func ShortImageID(id string) string {
	id = strings.TrimPrefix(id, "sha256:")
	return id[:min(len(id), 12)]
}
