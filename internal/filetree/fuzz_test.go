package filetree

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/internal/vault"
)

func oneOfEachKind() []*entry {
	owned := attributes{mode: 0o4750, uid: 1 << 30, mtime: instant{-5, 7}, xattrs: []xattr{{"user.a=b", "c"}}}
	return []*entry{
		{kind: kindDir},
		{path: "a", kind: kindDir, attributes: owned},
		{path: "a/full", kind: kindFile, size: 3, extents: []extent{{0, 3}}, blobs: []vault.ID{{1}}},
		{path: "a/holey", kind: kindFile, size: 9000, extents: []extent{{4096, 2}}},
		{path: "b", kind: kindHardLink, target: "a/full"},
		{path: "c", kind: kindSymlink, target: "../up"},
		{path: "d", kind: kindChar, major: 1, minor: 3},
	}
}

func listingOf(t require.TestingT, all []*entry) []byte {
	var out bytes.Buffer
	listing := newEncoder(&out)
	for _, e := range all {
		require.NoError(t, listing.add(e))
	}
	require.NoError(t, listing.finish())
	return out.Bytes()
}

func archiveOf(t require.TestingT, all []*entry) []byte {
	var out []byte
	for _, e := range all {
		head, err := memberHead("top", e, e.extents)
		require.NoError(t, err)
		out = pad(append(append(out, head...), strings.Repeat("x", int(e.dataSize()))...))
	}
	return append(out, make([]byte, 2*tarBlock)...)
}

// requireStaysInside checks that restoring the entries in order would write only into directories that it has made.
func requireStaysInside(t *testing.T, all []*entry) {
	t.Helper()
	kinds := map[string]kind{}
	for i, e := range all {
		if i > 0 {
			require.True(t, filepath.IsLocal(e.path) && filepath.Clean(e.path) == e.path, "%q", e.path)
			require.Equal(t, kindDir, kinds[filepath.Dir(e.path)], "the parent of %q", e.path)
		}
		if e.kind == kindHardLink {
			require.True(t, filepath.IsLocal(e.target), "%q", e.target)
		}
		var end int64
		for _, x := range e.extents {
			require.IsNonDecreasing(t, []int64{end, x.offset, x.end(), e.size})
			end = x.end()
		}
		require.NotContains(t, kinds, filepath.Clean(e.path))
		kinds[filepath.Clean(e.path)] = e.kind
	}
}

// admitted is the entries of a listing up to the first that openTree would refuse.
func admitted(listing []byte) (all []*entry, err error) {
	var s shape
	err = decode(bytes.NewReader(listing)).each(func(e *entry) error {
		err := s.admit(e)
		if err == nil {
			all = append(all, e)
		}
		return err
	})
	return all, err
}

func FuzzListing(f *testing.F) {
	f.Add(listingOf(f, oneOfEachKind()))
	f.Add(listingOf(f, []*entry{{kind: kindDir}, {path: "a", kind: kindSymlink, target: "/"}, {path: "a/b", kind: kindFIFO}}))
	f.Add(listingOf(f, []*entry{{kind: kindDir}, {path: "..", kind: kindDir}}))
	f.Fuzz(func(t *testing.T, listing []byte) {
		all, _ := admitted(listing)
		requireStaysInside(t, all)
		again, err := admitted(listingOf(t, all))
		require.NoError(t, err)
		require.Equal(t, all, again)
	})
}

// FuzzTar holds TarReader, with its own reading of maps of holes, against package tar.
func FuzzTar(f *testing.F) {
	kinds := oneOfEachKind()
	f.Add(archiveOf(f, kinds))
	f.Add(archiveOf(f, []*entry{kinds[0], {path: "a", kind: kindFile, size: 9000, extents: []extent{{0, 1}, {4096, 2}}}}))
	f.Fuzz(func(t *testing.T, archive []byte) {
		ours, theirs := NewTarReader(bytes.NewReader(archive)), tar.NewReader(bytes.NewReader(archive))
		var s shape
		var all []*entry
		for {
			header, err := ours.Next()
			want, wantErr := theirs.Next()
			if errors.Is(err, io.EOF) {
				require.ErrorIs(t, wantErr, io.EOF)
			}
			if err != nil || header.Size > 1<<20 { // package tar reads holes byte by byte
				break
			}
			require.NoError(t, wantErr)
			require.Equal(t, want, header)
			requireSameData(t, ours, theirs)
			if e, err := entryOf(tidyName(strings.TrimPrefix(header.Name, "top/")), header); err == nil && s.admit(e) == nil {
				all = append(all, e)
			}
		}
		requireStaysInside(t, all)
		stored, err := admitted(listingOf(t, all))
		require.NoError(t, err, "what is imported can be read")
		require.Len(t, stored, len(all))
	})
}

func requireSameData(t *testing.T, ours *TarReader, theirs io.Reader) {
	t.Helper()
	regions, packed, sparse := ours.packed()
	if !sparse {
		packed = ours
	}
	got, err := io.ReadAll(packed)
	want, wantErr := io.ReadAll(theirs)
	if err != nil || wantErr != nil {
		require.True(t, err != nil && wantErr != nil || int64(len(got)) < sumExtents(regions), "ours: %v; theirs: %v", err, wantErr)
		return
	}
	if sparse {
		whole := make([]byte, len(want))
		for _, x := range regions {
			got = got[copy(whole[x.offset:x.end()], got):]
		}
		got = whole
	}
	require.True(t, slices.Equal(want, got))
}
