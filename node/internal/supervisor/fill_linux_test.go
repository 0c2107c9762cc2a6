package supervisor

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"serviced/node/internal/instance"
)

func TestFillKeepsWhatFilesHave(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	file, then := filepath.Join(from, "file"), time.Unix(1e9, 0)
	require.NoError(t, errors.Join(
		os.WriteFile(file, []byte("content"), 0o600), os.Link(file, filepath.Join(from, "twin")),
		unix.Mkfifo(filepath.Join(from, "pipe"), 0o600), os.Chtimes(file, then, then),
	))
	_ = os.Chown(file, 12, 34) // only root may
	require.NoError(t, os.Chmod(file, os.ModeSetuid|0o750))
	extended := unix.Setxattr(file, "user.note", []byte("kept"), 0) == nil
	require.NoError(t, fill(instance.Filling{Dir: to, From: from, Permission: "2770"}))

	stat := func(path ...string) os.FileInfo {
		info, err := os.Lstat(filepath.Join(path...))
		require.NoError(t, err)
		return info
	}
	copied := stat(to, "file")
	assert.Equal(t, os.ModeDir|os.ModeSetgid|0o770, stat(to).Mode())
	assert.Equal(t, os.ModeSetuid|0o750, copied.Mode())
	assert.Equal(t, statOf(stat(file)).Uid, statOf(copied).Uid)
	assert.True(t, then.Equal(copied.ModTime()))
	assert.True(t, os.SameFile(copied, stat(to, "twin")))
	assert.Equal(t, os.ModeNamedPipe, stat(to, "pipe").Mode().Type())
	if value := make([]byte, 4); extended {
		_, err := unix.Getxattr(filepath.Join(to, "file"), "user.note", value)
		require.NoError(t, err)
		assert.Equal(t, "kept", string(value))
	}

	assert.ErrorContains(t, fill(instance.Filling{Dir: t.TempDir(), From: file}), "not a directory")
	assert.ErrorContains(t, fill(instance.Filling{Dir: to, Permission: "rwx"}), "octal")
}
