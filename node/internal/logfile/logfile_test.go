package logfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func newLog(t *testing.T, limit int64) (string, *Writer) {
	path := filepath.Join(t.TempDir(), "output.log")
	w := NewWriter(path, limit)
	t.Cleanup(func() { assert.NoError(t, w.Close()) })
	return path, w
}

func read(t *testing.T, path string, options domain.LogOptions) (string, string) {
	var stdout, stderr bytes.Buffer
	require.NoError(t, Read(t.Context(), path, options, &stdout, &stderr))
	return stdout.String(), stderr.String()
}

func TestKeepsEveryByteAndStream(t *testing.T) {
	path, w := newLog(t, 1<<20)
	stdout, _ := read(t, path, domain.LogOptions{Tail: -1})
	assert.Empty(t, stdout)

	long := strings.Repeat("x", 40_000)
	w.Drain(strings.NewReader(" a \x00\xff\r\n\n"+long+"\n"), false)
	w.Drain(strings.NewReader("oops\n"), true)
	w.Drain(strings.NewReader("no end"), false)
	stdout, stderr := read(t, path, domain.LogOptions{Tail: -1})
	assert.Equal(t, " a \x00\xff\r\n\n"+long+"\nno end", stdout)
	assert.Equal(t, "oops\n", stderr)

	stdout, _ = read(t, path, domain.LogOptions{Tail: 3, Timestamps: true})
	assert.Regexp(t, `^\S{29}Z x+\n\S{29}Z no end$`, stdout)
	stdout, stderr = read(t, path, domain.LogOptions{Tail: 0})
	assert.Empty(t, stdout+stderr)
}

func TestStaysBoundedAndTailsAcrossFiles(t *testing.T) {
	path, w := newLog(t, 400)
	for i := range 1003 {
		w.Drain(strings.NewReader(fmt.Sprintln(i)), false)
	}
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, entries, 2)
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		assert.Less(t, info.Size(), int64(450))
	}
	stdout, _ := read(t, path, domain.LogOptions{Tail: 10})
	assert.Equal(t, "993\n994\n995\n996\n997\n998\n999\n1000\n1001\n1002\n", stdout)
}

func TestFollowsThroughRotationUntilRemoved(t *testing.T) {
	path, w := newLog(t, 80)
	output, stdout := io.Pipe()
	go func() {
		stdout.CloseWithError(Read(t.Context(), path, domain.LogOptions{Follow: true, Tail: -1}, stdout, io.Discard))
	}()
	for i := range 8 {
		w.Drain(strings.NewReader(fmt.Sprintln(i)), false)
		var got int
		_, err := fmt.Fscanln(output, &got)
		require.NoError(t, err)
		require.Equal(t, i, got)
	}
	require.NoError(t, os.RemoveAll(filepath.Dir(path)))
	rest, err := io.ReadAll(output)
	require.NoError(t, err)
	assert.Empty(t, rest)
}
