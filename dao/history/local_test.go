package history

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/testbed"
)

func sizeOnDisk(t testing.TB, dir string) (size domain.Bytes) {
	require.NoError(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += domain.Bytes(info.Size())
			assert.Equal(t, fs.FileMode(0o600), info.Mode(), entry.Name())
		}
		return err
	}))
	return size
}

func TestADamagedFileIsSetAside(t *testing.T) {
	t.Parallel()
	damages := map[string]func([]byte) []byte{
		"no database": func([]byte) []byte { return bytes.Repeat([]byte("junk"), 2000) },
		"cut short":   func(data []byte) []byte { return data[:len(data)/2] },
		"bad pages": func(data []byte) []byte { // which shows only in a search
			for at := 0; at < len(data); at += 4096 {
				if page := data[at : at+4096]; bytes.Contains(page, []byte("request 250 ")) {
					clear(page)
				}
			}
			return data
		},
	}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := onSQLite(t)
			cfg.Dir = filepath.Join(cfg.Dir, "odd ?name#%41")
			a := start(t, cfg)
			a.append(append(series(domain.RecordLog, 0, 500), series(domain.RecordAudit, 0, 1)...)...)
			path := a.engine.(*local).of(domain.RecordLog)[0].path
			a.stop()
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, damage(data), 0o600))

			a = start(t, cfg)
			a.search(domain.Query{Limit: maxLimit})
			a.append(series(domain.RecordLog, 600, 1)...)
			assert.Equal(t, []string{"log-0000600", "audit-0000000"}, ids(a.search(domain.Query{})))
			aside := filepath.Join(cfg.Dir, "records", damagedName)
			assert.Contains(t, a.Status().Problem, aside)

			require.NoError(t, os.Remove(aside))
			a.prune()
			assert.Empty(t, a.Status().Problem)
		})
	}
}

func TestAFileOfAnotherFormatIsLeftAlone(t *testing.T) {
	t.Parallel()
	cfg := onSQLite(t)
	a := start(t, cfg)
	a.append(series(domain.RecordLog, 0, 1)...)
	s := a.engine.(*local).of(domain.RecordLog)[0]
	_, err := s.db.ExecContext(t.Context(), "PRAGMA user_version = 2")
	require.NoError(t, err)
	a.stop()

	a = start(t, cfg)
	a.append(series(domain.RecordLog, 1, 1)...)
	assert.Contains(t, a.Status().Problem, "it has format 2")
	assert.Equal(t, []string{"log-0000001"}, ids(a.search(domain.Query{})))
	assert.FileExists(t, s.path)
}

// fillDisk writes a block at a time, since a large write that fails may leave room.
func fillDisk(t *testing.T, path string) {
	file, err := os.Create(path)
	require.NoError(t, err)
	defer file.Close()
	for block := make([]byte, 4096); err == nil; {
		_, err = file.Write(block)
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
}

func TestAFullDiskIsReportedUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	cfg := onSQLite(t)
	cfg.Dir = testbed.Disk(t, testbed.Ext4, 8<<20)
	a := start(t, cfg)
	records := series(domain.RecordEvent, 0, 200)
	a.append(records[0])
	filler := filepath.Join(cfg.Dir, "filler")
	fillDisk(t, filler)
	for i := range records {
		records[i].Message = strings.Repeat(".", 4000)
	}

	require.Error(t, a.Append(t.Context(), records))
	assert.Contains(t, a.Status().Problem, "cannot write in")
	assert.Len(t, a.search(domain.Query{}), 1)

	require.NoError(t, os.Remove(filler))
	a.append(records...)
	assert.Empty(t, a.Status().Problem)
	assert.Len(t, a.search(domain.Query{Limit: maxLimit}), len(records))
}

func TestSearchesAndWritersOutliveTheFilesTheyUse(t *testing.T) {
	t.Parallel()
	cfg := onSQLite(t)
	cfg.MaxSize = 256 << 10
	a := start(t, cfg)
	var all sync.WaitGroup
	for writer := range 3 {
		all.Go(func() {
			for batch := range slices.Chunk(series(domain.RecordLog, writer*1000, 60), 10) {
				assert.NoError(t, a.Append(t.Context(), batch))
				found, err := a.Search(t.Context(), domain.Query{Text: "served", OldestFirst: true})
				assert.NoError(t, err)
				assert.True(t, slices.IsSortedFunc(found, compareRecords))
			}
		})
	}
	all.Wait()
	a.stop()

	assert.Equal(t, domain.Unavailable, domain.KindOf(a.Append(t.Context(), series(domain.RecordLog, 0, 1))))
	_, err := a.Search(t.Context(), domain.Query{})
	assert.Equal(t, domain.Unavailable, domain.KindOf(err))
}
