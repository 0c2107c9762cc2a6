// Package clip shortens text that is to be stored.
package clip

import "strings"

// Bytes keeps at most size bytes of a text, and no broken character.
func Bytes(text string, size int) string {
	return strings.ToValidUTF8(text[:min(len(text), size)], "")
}

// Marked is Bytes, with "..." after a text that was cut.
func Marked(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return Bytes(text, size) + "..."
}
