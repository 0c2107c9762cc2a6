package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// blankRing empties the journal at path, and opens both its ends.
func blankRing(t *testing.T, path string) (*Writer, *Reader) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	w, err := OpenWriter(path)
	require.NoError(t, err)
	r, err := OpenReader(path)
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = w.Close(), r.Close() })
	return w, r
}

// FuzzRing checks that whatever a container writes into its journal, the reader comes to the end of it.
func FuzzRing(f *testing.F) {
	two := appendEntry(appendEntry(nil, 0, time.Unix(1, 0), Stdout, []byte("a")), 5, time.Unix(2, 0), FileSource(0, "/log"), []byte("b"))
	f.Add(two, int64(0), int64(len(two)), int64(6), int64(0))
	f.Add(two, int64(Capacity-9), int64(Capacity-9+len(two)), int64(6), int64(Capacity-9))
	f.Add([]byte("debris"), int64(0), int64(1<<61), int64(1), int64(3))
	path := filepath.Join(f.TempDir(), "journal")
	f.Fuzz(func(t *testing.T, ring []byte, start, end, line, from int64) {
		if start < 0 || from < 0 {
			return
		}
		w, r := blankRing(t, path)
		require.NoError(t, around(w.file.WriteAt, ring, start))
		require.NoError(t, writeHead(w.file, Position{Offset: end, Line: line}))
		at := Position{Offset: from}
		for reads := 0; ; reads++ {
			require.Less(t, reads, len(ring)+2*Capacity/PageSize)
			page, err := r.Read(at, 2)
			require.NoError(t, err)
			require.LessOrEqual(t, len(page.Entries), 2)
			require.LessOrEqual(t, page.Size, PageSize)
			require.GreaterOrEqual(t, page.Missed, int64(0))
			if page.Next == at {
				break
			}
			at = page.Next
		}
		if last, ok := r.End(); ok {
			require.Equal(t, last, at)
		}
	})
}

// FuzzLines checks that output of any bytes, in any two writes, is read back as valid lines.
func FuzzLines(f *testing.F) {
	f.Add([]byte("one\r\ntw"), []byte("o\n\n\x00\xff last"), uint16(1))
	f.Add([]byte("é"), []byte("\n"), uint16(40_000))
	path := filepath.Join(f.TempDir(), "journal")
	f.Fuzz(func(t *testing.T, first, second []byte, repeats uint16) {
		first = bytes.Repeat(first, min(int(repeats), 100_000/(len(first)+1)))
		w, r := blankRing(t, path)
		lines := w.Lines(Stderr)
		_, _ = lines.Write(first)
		_, _ = lines.Write(second)
		lines.Flush()
		var text strings.Builder
		for at := (Position{}); at != w.end; {
			page, err := r.Read(at, PageSize)
			require.NoError(t, err)
			require.NotEmpty(t, page.Entries)
			require.Zero(t, page.Missed)
			for _, entry := range page.Entries {
				if entry.Source != Stderr || !utf8.ValidString(entry.Text) || len(entry.Text) > domain.MaxRecordBytes {
					t.Fatalf("read %q from %s", entry.Text, entry.Source)
				}
				text.WriteString(entry.Text)
			}
			at = page.Next
		}
		plain := strings.NewReplacer("\r", "", "\n", "", "\x00", "", replacement, "")
		require.Equal(t, plain.Replace(strings.ToValidUTF8(string(first)+string(second), "")), plain.Replace(text.String()))
	})
}
