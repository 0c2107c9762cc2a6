package images

import (
	"archive/tar"
	"bytes"
	"io"
	"path"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzDropNames checks that no spelling lets an archive give an engine a tag.
func FuzzDropNames(f *testing.F) {
	f.Add("manifest.json", `[{"Config":"c.json","RepoTags":["theirs:1"],"Layers":["0.tar"]}]`)
	f.Add("./index.json", `{"manifests":[{"annotations":{"io.containerd.image.name":"theirs:1"}}]}`)
	f.Add("a/../manifest.json", `[{"repotags":["theirs:1"]}]`)
	f.Add("repositories", "{}")
	f.Add("0.tar", "a layer")
	f.Fuzz(func(t *testing.T, name, content string) {
		var in, out bytes.Buffer
		w := tar.NewWriter(&in)
		if w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(content))}) != nil {
			return
		}
		_, _ = io.WriteString(w, content) // Close reports any error
		require.NoError(t, w.Close())
		if dropNames(&out, &in) != nil {
			return
		}
		r := tar.NewReader(&out)
		_, _ = r.Next() // where there is none, nothing is read
		passed, err := io.ReadAll(r)
		require.NoError(t, err)
		switch path.Clean("/" + name) {
		case "/repositories":
			require.Empty(t, passed)
		case "/manifest.json", "/index.json":
			require.NotRegexp(t, `[{,]"((?i:RepoTags)|io\.containerd\.image\.name|org\.opencontainers\.image\.ref\.name)":`, string(passed))
		default:
			require.Equal(t, content, string(passed))
		}
	})
}

// FuzzSpool checks that each layer which an archive names is read as it was written, or is said to be missing.
func FuzzSpool(f *testing.F) {
	f.Add(`[{"Config":"a","Layers":["a","b/c"]}]`, "a", "a layer", "b/c", "../a")
	f.Add(`[{"Layers":["./a","b"]}]`, "a", "", "b", "b")
	f.Add(`[{},{}]`, "a", "", "b", "/")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, index, name, content, link, target string) {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, file := range [][2]string{{name, content}, {"manifest.json", index}} {
			if w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: file[0], Size: int64(len(file[1]))}) != nil {
				return
			}
			_, _ = io.WriteString(w, file[1]) // Close reports any error
		}
		if w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: link, Linkname: target}) != nil {
			return
		}
		require.NoError(t, w.Close())
		file, err := scratchFile(dir)
		require.NoError(t, err)
		defer file.Close()
		s := &spooled{file: file, members: map[string]*io.SectionReader{}}
		if s.read(&archive) != nil {
			return
		}
		for _, layer := range s.manifest.Layers {
			member, err := s.open(layer)
			if err != nil {
				require.ErrorContains(t, err, "lacks")
				continue
			}
			read, err := io.ReadAll(member)
			require.NoError(t, err)
			if path.Clean(layer) == path.Clean(link) {
				require.Contains(t, []string{content, index, ""}, string(read))
			} else if path.Clean(layer) != "manifest.json" {
				require.Equal(t, content, string(read))
			}
		}
	})
}
