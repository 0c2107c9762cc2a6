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
