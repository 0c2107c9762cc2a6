package filetree

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/internal/vault"
)

func TestPlainFilesComeBackAnywhere(t *testing.T) {
	t.Parallel()
	s, dir := newStore(t), filepath.Join(t.TempDir(), "v")
	write(t, dir+"/a/b", noise(1, 3<<20))
	write(t, dir+"/a.txt", []byte("text"))
	tree := s.save(t, dir, "")
	require.NoDirExists(t, dir+".scratch")

	var done, total int64
	require.NoError(t, Restore(t.Context(), s.repo, tree, dir+"2", "", func(d, all int64) { done, total = d, all }))
	require.Equal(t, read(t, dir+"/a/b"), read(t, dir+"2/a/b"))
	require.Equal(t, "text", string(read(t, dir+"2/a.txt")))
	require.Equal(t, [2]int64{3<<20 + 4, 3<<20 + 4}, [2]int64{done, total})
	require.ErrorContains(t, Restore(t.Context(), s.repo, tree, dir, "", nil), "not empty")

	live := map[vault.ID]bool{}
	require.NoError(t, Blobs(t.Context(), s.repo, tree, func(id vault.ID) { live[id] = true }))
	compaction, err := s.repo.Compact(t.Context(), func(id vault.ID) bool { return live[id] }, nil)
	require.NoError(t, err)
	require.NoError(t, s.repo.Sweep(t.Context(), compaction.Garbage))
	require.Equal(t, read(t, dir+"/a/b"), read(t, s.restore(t, tree, dir+"3", "")+"/a/b"))
}

func TestAListingThatIsCutOrGarbledIsNeverTakenForWhole(t *testing.T) {
	var b bytes.Buffer
	listing := newEncoder(&b)
	want := &entry{
		path: "a", kind: kindFile, size: 9, extents: []extent{{1, 2}, {5, 4}}, blobs: []vault.ID{{1}}, stamp: stamp{1 << 63, instant{-5, 7}},
		attributes: attributes{mode: 0o7777, uid: 1 << 31, xattrs: []xattr{{"user.a", ""}}},
	}
	require.NoError(t, errors.Join(listing.add(want), listing.finish()))
	whole, ignore := b.Bytes(), func(*entry) error { return nil }
	got, err := decode(bytes.NewReader(whole))()
	require.NoError(t, err)
	require.Equal(t, want, got)
	for i := range whole {
		require.Error(t, decode(bytes.NewReader(whole[:i])).each(ignore))
		for value := range 256 {
			garbled := bytes.Clone(whole)
			garbled[i] = byte(value)
			require.NotPanics(t, func() { _ = decode(bytes.NewReader(garbled)).each(ignore) })
		}
	}
	whole[len(listingMagic)]++
	require.ErrorContains(t, decode(bytes.NewReader(whole)).each(ignore), "newer serviced")
}

func TestAClockSetBackLowersTheHorizon(t *testing.T) {
	start := time.Now()
	f := fence{reading{instant{1000, 0}, start}, time.Second}
	for clock, want := range map[int64]int64{1060: 1000, 5000: 1000, 1059: 1000, 1050: 991, 0: -59} {
		require.Equal(t, instant{want, 0}, f.horizon(instant{clock, 0}, start.Add(time.Minute)), "clock at %d", clock)
	}
}

func TestNoNameLeadsOutside(t *testing.T) {
	t.Parallel()
	s, outside := newStore(t), t.TempDir()
	write(t, outside+"/secret", []byte("x"))
	own := attributes{mode: 0o700, uid: uint32(os.Getuid()), gid: uint32(os.Getgid())}
	file := func(path string) *entry { return &entry{path: path, kind: kindFile, attributes: own} }
	link := func(target string) *entry { return &entry{path: "z", kind: kindHardLink, target: target} }
	out := &entry{path: "out", kind: kindSymlink, target: outside, attributes: own}
	for name, bad := range map[string][]*entry{
		"absolute":               {file(outside + "/new")},
		"dots":                   {file("../new")},
		"through a symlink":      {out, file("out/new")},
		"a symlink, then a dir":  {out, {path: "out", kind: kindDir}, file("out/new")},
		"no parent":              {file("a/b")},
		"out of order":           {file("b"), file("a")},
		"link to an absolute":    {link(outside + "/secret")},
		"link with dots":         {link("../secret")},
		"link through a symlink": {out, link("out/secret")},
		"link to nothing":        {link("a")},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(outside, "v")
			tree := s.forge(t, append([]*entry{{kind: kindDir, attributes: own}}, bad...)...)
			require.Error(t, Restore(t.Context(), s.repo, tree, dir, "", nil))
			require.NoFileExists(t, outside+"/new")
			require.NoFileExists(t, dir+"/z")
			require.NoError(t, os.RemoveAll(dir))

			importer := NewImporter(s.w)
			require.NoError(t, importer.Add(".", &tar.Header{Name: "v/", Typeflag: tar.TypeDir}, nil))
			for _, e := range bad {
				header := &tar.Header{Name: "v/" + e.path, Typeflag: tarTypes[e.kind], Linkname: e.target}
				if e.kind == kindHardLink && !filepath.IsAbs(e.target) {
					header.Linkname = "v/" + e.target
				}
				_ = importer.Add(e.path, header, nil) // Finish repeats it
			}
			_, _, err := importer.Finish()
			require.ErrorContains(t, err, `import "v/`)
		})
	}
}

type members interface {
	io.Reader
	Next() (*tar.Header, error)
}

func (s *store) unpack(from members) (vault.Ref, error) {
	importer := NewImporter(s.w)
	defer importer.Close()
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = importer.Add(strings.TrimPrefix(header.Name, "volumes/v/"), header, from)
		}
		if err != nil {
			return "", err
		}
	}
	tree, _, err := importer.Finish()
	if err == nil {
		_, _, err = s.w.Flush()
	}
	return tree, err
}

func (s *store) sparseTree(t *testing.T, size int64, extents []extent) vault.Ref {
	blobs, _, err := s.w.Chunks(bytes.NewReader(noise(1, int(sumExtents(extents)))))
	require.NoError(t, err)
	return s.forge(t, &entry{kind: kindDir}, &entry{path: "a", kind: kindFile, size: size, extents: extents, blobs: blobs}, &entry{path: "b", kind: kindFile})
}

func TestATruncatedArchiveIsRefused(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	archive := s.archive(t, s.sparseTree(t, 1<<40, []extent{{4096, 512}, {1 << 30, 700}}), nil)
	for length := 0; length < len(archive); length += 128 {
		_, err := s.unpack(NewTarReader(bytes.NewReader(archive[:length])))
		require.ErrorIs(t, err, io.ErrUnexpectedEOF, "cut at %d", length)
	}
	passing := NewTarReader(bytes.NewReader(archive))
	for _, name := range []string{"volumes/v/", "volumes/v/a", "volumes/v/b"} {
		header, err := passing.Next()
		require.NoError(t, err)
		require.Equal(t, name, header.Name)
	}
}

func TestAFileWithMoreHolesThanTarCanMapKeepsItsData(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	var extents []extent
	for i := range int64(4 * maxRegions) {
		extents = append(extents, extent{i*64 + i%3, 8})
	}
	want, data := make([]byte, 4*maxRegions*64), noise(1, 4*maxRegions*8)
	for i, x := range extents {
		copy(want[x.offset:x.end()], data[i*8:])
	}
	from := tar.NewReader(bytes.NewReader(s.archive(t, s.sparseTree(t, int64(len(want)), extents), nil)))
	for range 2 {
		_, err := from.Next()
		require.NoError(t, err)
	}
	got, err := io.ReadAll(from)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got))
	require.Len(t, sparseRegions(extents, maxRegions), maxRegions)
}

func TestAHardLinkOutlivesItsExcludedFirstName(t *testing.T) {
	t.Parallel()
	s, dir := newStore(t), filepath.Join(t.TempDir(), "v")
	write(t, dir+"/cache/a", []byte("data"))
	require.NoError(t, errors.Join(os.Link(dir+"/cache/a", dir+"/x"), os.Link(dir+"/cache/a", dir+"/y")))
	archive := s.archive(t, s.save(t, dir, ""), func(path string) bool { return path == "cache" })
	tree, err := s.unpack(NewTarReader(bytes.NewReader(archive)))
	require.NoError(t, err)
	restored := s.restore(t, tree, dir+"2", "")
	require.NoDirExists(t, restored+"/cache")
	require.Equal(t, "data", string(read(t, restored+"/x")))
	write(t, restored+"/x", []byte("shared"))
	require.Equal(t, "shared", string(read(t, restored+"/y")))
}

func TestACorruptPackFailsARestoreButNotTheNextSnapshot(t *testing.T) {
	t.Parallel()
	s, dir := newStore(t), filepath.Join(t.TempDir(), "v")
	write(t, dir+"/table", noise(1, 100_000))
	tree := s.save(t, dir, "")
	packs, err := vault.Dir(s.dir).List(t.Context(), "packs/")
	require.NoError(t, err)
	require.Len(t, packs, 1)
	pack := filepath.Join(s.dir, packs[0].Name)
	require.NoError(t, os.Chmod(pack, 0o600))
	writeAt(t, pack, []byte("rot"), 50_000)
	err = Restore(t.Context(), s.repo, tree, dir+"2", "", nil)
	require.ErrorIs(t, err, vault.ErrDamaged)
	require.ErrorContains(t, err, "table")
	require.ErrorIs(t, WriteTar(t.Context(), s.repo, tree, "v", NewTarWriter(io.Discard), nil, nil), vault.ErrDamaged)

	fresh := newStore(t)
	for i, parent := range []vault.Ref{tree, "nonsense"} {
		restored := fresh.restore(t, fresh.save(t, dir, parent), dir+strings.Repeat("x", i+1), "")
		require.Equal(t, read(t, dir+"/table"), read(t, restored+"/table"))
	}
}
