package images

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io"
	"path"
	"strings"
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

// FuzzChecked checks that an archive passes only unchanged, and only with every part that it names.
func FuzzChecked(f *testing.F) {
	f.Add(`[{"Config":"a","Layers":["./b"]}]`, "a", "b", "")
	f.Add(`[{"Config":"a","Layers":["b","c"]}]`, "a", "b", "what follows the end")
	f.Add(`[]`, "a", "./manifest.json", "")
	f.Fuzz(func(t *testing.T, index, first, second, trailer string) {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		var members []string
		for _, file := range [][2]string{{first, ""}, {second, ""}, {"manifest.json", index}} {
			if w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: file[0], Size: int64(len(file[1]))}) != nil {
				return
			}
			_, _ = io.WriteString(w, file[1]) // Close reports any error
			members = append(members, path.Clean(file[0]))
		}
		require.NoError(t, w.Close())
		given := archive.String() + trailer
		out := checked(io.NopCloser(strings.NewReader(given)))
		defer out.Close()
		passed, err := io.ReadAll(out)
		if err != nil {
			return
		}
		require.Equal(t, given, string(passed))
		var named []manifest
		require.NoError(t, json.NewDecoder(strings.NewReader(index)).Decode(&named))
		require.NotEmpty(t, named)
		for _, part := range append(named[0].Layers, named[0].Config) {
			require.Contains(t, members, path.Clean(part))
		}
	})
}
