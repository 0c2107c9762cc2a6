package tail

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/node/internal/journal"
)

// rig is a directory of log files, and the journal that they go to.
type rig struct {
	t      *testing.T
	dir    string
	config Config
	reader *journal.Reader
	at     journal.Position
	missed int64
	notes  []string
}

func newRig(t *testing.T, glob string) *rig {
	t.Parallel()
	r, path := &rig{t: t, dir: t.TempDir()}, filepath.Join(t.TempDir(), "journal")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	writer, err := journal.OpenWriter(path)
	require.NoError(t, err)
	r.reader, err = journal.OpenReader(path)
	require.NoError(t, err)
	root, err := os.OpenRoot(r.dir)
	require.NoError(t, err)
	t.Cleanup(func() { _, _, _ = writer.Close(), r.reader.Close(), root.Close() })
	r.config = Config{Patterns: []Pattern{{Tree: root, Top: "/log", Glob: glob}}, Journal: writer, Note: func(s string) { r.notes = append(r.notes, s) }}
	return r
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, text string) {
	require.NoError(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	file, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(r.t, err)
	_, err = file.WriteString(text)
	require.NoError(r.t, err)
	require.NoError(r.t, file.Close())
}

// news is what has reached the journal since the last call.
func (r *rig) news() (lines []string) {
	for {
		page, err := r.reader.Read(r.at, 1000)
		require.NoError(r.t, err)
		if page.Next == r.at {
			return lines
		}
		r.at, r.missed = page.Next, r.missed+page.Missed
		for _, entry := range page.Entries {
			_, path, _ := entry.Source.File()
			lines = append(lines, path+": "+entry.Text)
		}
	}
}

func (r *rig) poll(f *Follower) []string {
	f.Poll()
	return r.news()
}

func TestOnlyWhatTheInstanceWritesIsNews(t *testing.T) {
	r := newRig(t, "*/*.log")
	r.write("a/old.log", "from the image\n")
	f := Open(r.config)
	r.write("a/old.log", "one\ntw")
	assert.Equal(t, []string{"/log/a/old.log: one"}, r.poll(f))
	r.write("a/old.log", "o\n")
	r.write("b/late.log", "first\nlast")
	r.write("b/other.txt", "no\n")
	f.Close()
	assert.Equal(t, []string{"/log/a/old.log: two", "/log/b/late.log: first", "/log/b/late.log: last"}, r.news())
}

func TestRotationByRename(t *testing.T) {
	for _, glob := range []string{"app.log", "app.log*"} {
		t.Run(glob, func(t *testing.T) {
			r := newRig(t, glob)
			f := Open(r.config)
			defer f.Close()
			r.write("app.log", "1\n")
			assert.Len(t, r.poll(f), 1)
			r.write("app.log", "2\n")
			require.NoError(t, os.Rename(r.path("app.log"), r.path("app.log.1")))
			r.write("app.log", "3\n")
			r.write("app.log.2.gz", "\x1f\x8b\n")
			assert.Equal(t, []string{"/log/app.log: 2", "/log/app.log: 3"}, r.poll(f))
			r.write("app.log.1", "late\n")
			require.NoError(t, os.Remove(r.path("app.log.1")))
			assert.Equal(t, []string{"/log/app.log: late"}, r.poll(f))
			for range lingerPolls {
				assert.Empty(t, r.poll(f))
			}
			assert.Len(t, f.files, 1, "a deleted file must be let go")
		})
	}
}

func TestRotationByTruncation(t *testing.T) {
	r := newRig(t, "app.log")
	f := Open(r.config)
	defer f.Close()
	for _, text := range []string{"first", "2", "longer than ever"} {
		require.NoError(t, os.WriteFile(r.path("app.log"), []byte(text+"\n"), 0o600))
		assert.Equal(t, []string{"/log/app.log: " + text}, r.poll(f))
	}
	// A program that does not append writes on at its old offset.
	require.NoError(t, os.Truncate(r.path("app.log"), 0))
	require.NoError(t, os.Truncate(r.path("app.log"), 2*maxBacklog))
	r.write("app.log", "after the hole\n")
	assert.Equal(t, []string{"/log/app.log: after the hole"}, r.poll(f))
	assert.Zero(t, r.missed)
}

func TestTheNextSupervisorCarriesOn(t *testing.T) {
	r := newRig(t, "*.log")
	killed := Open(r.config)
	r.write("a.log", "1\n")
	assert.Len(t, r.poll(killed), 1)
	r.write("a.log", "2\n")
	r.write("b.log", "3\n")
	Open(r.config).Close()
	assert.ElementsMatch(t, []string{"/log/a.log: 2", "/log/b.log: 3"}, r.news())
}

func TestAFloodIsSkippedAndCounted(t *testing.T) {
	r := newRig(t, "app.log")
	f := Open(r.config)
	defer f.Close()
	const lines = 2 * maxBacklog / 1024
	r.write("app.log", strings.Repeat(strings.Repeat("x", 1023)+"\n", lines))
	read := r.poll(f)
	assert.InDelta(t, lines/2, len(read), 1)
	assert.EqualValues(t, lines, int64(len(read))+r.missed)
}

func TestWhatIsNoLogFileIsLeftAlone(t *testing.T) {
	r := newRig(t, "*/*")
	outside := filepath.Join(t.TempDir(), "outside")
	f := Open(r.config)
	defer f.Close()
	require.NoError(t, os.WriteFile(outside, []byte("private\n"), 0o600))
	r.write("a/dir/deep", "no\n")
	require.NoError(t, os.Symlink(outside, r.path("a/link")))
	require.NoError(t, syscall.Mkfifo(r.path("a/pipe"), 0o600))
	require.NoError(t, syscall.Mkfifo(r.path("pipe"), 0o600))
	assert.Empty(t, r.poll(f))
}

func TestTroublesAreNotedOnce(t *testing.T) {
	r := newRig(t, "*")
	r.config.User = &syscall.Credential{Uid: uint32(os.Getuid()) + 1, Gid: uint32(os.Getgid()) + 1}
	f := Open(r.config)
	defer f.Close()
	r.write("private", "secret\n")
	assert.Empty(t, append(r.poll(f), r.poll(f)...))
	assert.Equal(t, []string{`cannot collect the log file "/log/private": the command's user may not read it`}, r.notes)

	require.NoError(t, os.Remove(r.path("private")))
	for i := range maxFiles + 5 {
		r.write(fmt.Sprint(i), "line\n")
		require.NoError(t, os.Chmod(r.path(fmt.Sprint(i)), fs.ModePerm))
	}
	assert.Len(t, append(r.poll(f), r.poll(f)...), maxFiles)
	assert.Equal(t, []string{"LogConfigs match over 256 files, so only those written last are collected"}, r.notes[1:])
}
