package testbed

import (
	"fmt"
	"os"
	"path/filepath"
)

// Compose returns the path of Docker Compose.
func Compose() (string, error) {
	prefix, err := condaPrefix("docker-compose", "compose", "bin/docker-compose")
	return filepath.Join(prefix, "bin", "docker-compose"), err
}

// condaPrefix finds the project's .cache/DIR, in which a package has put a file.
func condaPrefix(condaPackage, dir, file string) (string, error) {
	at, err := os.Getwd()
	for ; err == nil && at != filepath.Dir(at); at = filepath.Dir(at) {
		prefix := filepath.Join(at, ".cache", dir)
		if _, err := os.Stat(filepath.Join(prefix, file)); err == nil {
			return prefix, nil
		}
	}
	return "", fmt.Errorf("conda-forge's package %s, which scripts/install-tools puts in .cache/%s, is %w", condaPackage, dir, ErrUnavailable)
}
