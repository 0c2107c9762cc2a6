package testbed

import (
	"fmt"
	"os"
	"path/filepath"
)

// Compose returns the path of Docker Compose.
func Compose() (string, error) {
	prefix, err := installedPrefix("conda-forge's package docker-compose", "compose", "bin/docker-compose")
	return filepath.Join(prefix, "bin", "docker-compose"), err
}

// newerEngine returns the path of a dockerd that has the containerd image store.
func newerEngine() (string, error) {
	prefix, err := installedPrefix("Debian 13's package docker.io", "docker", "usr/sbin/dockerd")
	return filepath.Join(prefix, "usr/sbin/dockerd"), err
}

// installedPrefix finds the project's .cache/DIR, in which a package has put a file.
func installedPrefix(what, dir, file string) (string, error) {
	at, err := os.Getwd()
	for ; err == nil && at != filepath.Dir(at); at = filepath.Dir(at) {
		prefix := filepath.Join(at, ".cache", dir)
		if _, err := os.Stat(filepath.Join(prefix, file)); err == nil {
			return prefix, nil
		}
	}
	return "", fmt.Errorf("%s, which scripts/install-tools puts in .cache/%s, is %w", what, dir, ErrUnavailable)
}
