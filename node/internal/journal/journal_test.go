package journal

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func newJournal(t testing.TB) (path string, w *Writer, r *Reader) {
	path = filepath.Join(t.TempDir(), "journal")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	r, err := OpenReader(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return path, reopen(t, path), r
}

func reopen(t testing.TB, path string) *Writer {
	w, err := OpenWriter(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, w.Close()) })
	return w
}

// readAll reads from a position to the end.
func readAll(t testing.TB, r *Reader, from Position) (all Page) {
	for all.Next = from; ; {
		page, err := r.Read(all.Next, 1000)
		require.NoError(t, err)
		if page.Next == all.Next {
			return all
		}
		all.Entries, all.Next, all.Missed = append(all.Entries, page.Entries...), page.Next, all.Missed+page.Missed
	}
}

func texts(page Page) (texts []string) {
	for _, entry := range page.Entries {
		texts = append(texts, entry.Text)
	}
	return texts
}

func TestLinesBecomeValidText(t *testing.T) {
	t.Parallel()
	_, w, r := newJournal(t)
	assert.Empty(t, readAll(t, r, Position{}))
	out, file := w.Lines(Stdout), w.Lines(FileSource(3, "/log/a\nb c.log"))
	fmt.Fprint(out, "dos\r\n\nnul\x00 bad\xff\ncaf\xc3")
	fmt.Fprint(file, "between\n")
	fmt.Fprint(out, "\xa9\nno end")
	out.Flush()

	all := readAll(t, r, Position{})
	assert.Equal(t, []string{"dos", "", "nul\uFFFD bad\uFFFD", "between", "café", "no end"}, texts(all))
	assert.Equal(t, Stdout, all.Entries[0].Source)
	pattern, path, ok := all.Entries[3].Source.File()
	assert.Equal(t, []any{3, "/log/a\uFFFDb c.log", true}, []any{pattern, path, ok})
	assert.WithinDuration(t, time.Now(), all.Entries[0].At, time.Hour)
}

func TestAHugeLineIsCutBetweenCharacters(t *testing.T) {
	t.Parallel()
	huge := strings.Repeat("€", 100_000)
	for _, step := range []int{1000, len(huge)} {
		_, w, r := newJournal(t)
		out := w.Lines(Stdout)
		for rest := []byte(huge + "\n"); len(rest) > 0; rest = rest[min(step, len(rest)):] {
			_, _ = out.Write(rest[:min(step, len(rest))])
		}
		parts := texts(readAll(t, r, Position{}))
		assert.Equal(t, huge, strings.Join(parts, ""))
		for _, part := range parts {
			assert.True(t, utf8.ValidString(part) && len(part) <= domain.MaxRecordBytes)
		}
	}
}

func TestAnUnfinishedLineDoesNotWaitForEver(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		_, w, r := newJournal(t)
		fmt.Fprint(w.Lines(Stderr), "Password: ")
		assert.Empty(t, readAll(t, r, Position{}).Entries)
		<-time.After(linePatience + time.Millisecond)
		assert.Equal(t, []string{"Password: "}, texts(readAll(t, r, Position{})))
	})
}

func TestEveryLineIsReadOnceOrCountedAsMissed(t *testing.T) {
	t.Parallel()
	path, w, r := newJournal(t)
	const lines = 3 * Capacity / 4000
	padding := strings.Repeat("x", 4000)
	write := func(out *Lines, from, to int) {
		for i := from; i < to; i++ {
			fmt.Fprintln(out, i, padding)
		}
	}
	write(w.Lines(Stdout), 0, lines/2)
	var writing sync.WaitGroup
	next := reopen(t, path).Lines(Stdout)
	writing.Go(func() { write(next, lines/2, lines) })
	var at Position
	var read, missed int64
	for at.Line < lines {
		page, err := r.Read(at, 7)
		require.NoError(t, err)
		for _, entry := range page.Entries {
			require.Equal(t, strconv.FormatInt(entry.Line, 10)+" "+padding, entry.Text)
		}
		at, read, missed = page.Next, read+int64(len(page.Entries)), missed+page.Missed
	}
	writing.Wait()
	assert.EqualValues(t, lines, read+missed)
	assert.Positive(t, missed)
	assert.Greater(t, read, int64(lines/4))
	info, err := r.Stat()
	require.NoError(t, err)
	assert.EqualValues(t, ringAt+Capacity, info.Size())
}

func TestDamageNeverStallsTheReader(t *testing.T) {
	t.Parallel()
	path, w, r := newJournal(t)
	out := w.Lines(Stdout)
	_, _ = out.Write(bytes.Repeat([]byte("some line\n"), 20_000))
	before := readAll(t, r, Position{}).Next

	noise := make([]byte, 3*PageSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise[:PageSize])
	_, err := w.file.WriteAt(noise, ringAt+100)
	require.NoError(t, err)
	all := readAll(t, r, Position{})
	assert.EqualValues(t, 20_000, int64(len(all.Entries))+all.Missed)

	require.NoError(t, os.Truncate(path, ringAt+50))
	assert.Equal(t, before, readAll(t, r, Position{}).Next)

	require.NoError(t, os.Truncate(path, 0))
	fmt.Fprintln(reopen(t, path).Lines(Stdout), "afresh")
	assert.Equal(t, []string{"afresh"}, texts(readAll(t, r, before)))
}

func BenchmarkWrite(b *testing.B) {
	_, w, _ := newJournal(b)
	out, output := w.Lines(Stdout), bytes.Repeat([]byte(strings.Repeat("x", 127)+"\n"), 128)
	b.SetBytes(int64(len(output)))
	for b.Loop() {
		_, _ = out.Write(output)
	}
}
