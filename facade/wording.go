package facade

import (
	"fmt"
	"strings"
)

// firstOf joins the first of some words, and counts the rest.
func firstOf(words []string, most int) string {
	if len(words) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	return strings.Join(words, ", ")
}

// few is firstOf for as many names as suit one line.
func few(words []string) string { return firstOf(words, 8) }

func listVolumes(names []string) string {
	if len(names) == 1 {
		return "volume " + names[0]
	}
	return "volumes " + firstOf(names, 10)
}
