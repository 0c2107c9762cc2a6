//go:build !linux

package selfcopy

import "os"

// ownFiles maps the name of each file of a copy to its source.
// Here a copy never runs in a container, so it can use the system's libraries.
func ownFiles() (map[string]string, error) {
	path, err := os.Executable()
	return map[string]string{programName: path}, err
}
