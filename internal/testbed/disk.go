package testbed

import (
	"fmt"
	"os"
	"runtime"
	"testing"
)

// FileSystem is a kind that Disk can make.
type FileSystem string

// The file systems. Btrfs has reflinks, and needs at least 16 MiB.
const (
	Ext4  FileSystem = "ext4"
	Btrfs FileSystem = "btrfs"
)

// Disk mounts a new file system of size bytes until the test ends, and returns its
// top directory. It lies in a sparse file, so only what is written takes room.
func Disk(t testing.TB, kind FileSystem, size int64) string {
	t.Helper()
	scratch, err := NewScratch()
	Require(t, err)
	t.Cleanup(func() {
		if err := scratch.Close(); err != nil {
			t.Errorf("clean up: %v", err)
		}
	})
	dir, err := scratch.Disk("disk", kind, size)
	Require(t, err)
	return dir
}

// Disk mounts a new file system under a name in the scratch, until that is closed.
// It keeps no blocks for root, so it is full when it says so.
func (s *Scratch) Disk(name string, kind FileSystem, size int64) (dir string, err error) {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return "", fmt.Errorf("loop devices, which need Linux and root, are %w", ErrUnavailable)
	}
	debianPackage, options := "e2fsprogs", []string{"-q", "-m0", "-b4096", "-I256", "-Elazy_itable_init=1,lazy_journal_init=1"}
	mountOptions := "loop,noinit_itable"
	if kind == Btrfs {
		debianPackage, options, mountOptions = "btrfs-progs", []string{"-q"}, "loop"
		if size < 256<<20 {
			options = append(options, "--mixed")
		}
	}
	mkfs, err := Program("mkfs."+string(kind), debianPackage)
	if err != nil {
		return "", err
	}
	mount, err := Program("mount", "mount")
	if err != nil {
		return "", err
	}
	dir, image := s.Path(name), s.Path(name+".img")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	if err := os.WriteFile(image, nil, 0o600); err != nil {
		return "", err
	}
	if err := os.Truncate(image, size); err != nil {
		return "", err
	}
	if output, err := s.Command(mkfs, append(options, image)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w: %s", mkfs, err, output)
	}
	// The loop device that mount sets up goes by itself with the mount.
	if output, err := s.Command(mount, "-t", string(kind), "-o", mountOptions, image, dir).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s on a loop device is %w: %w: %s", kind, ErrUnavailable, err, output)
	}
	return dir, nil
}
