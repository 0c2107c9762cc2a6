package images

import (
	"archive/tar"
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestASavedArchiveEndsInAnErrorUnlessItIsWhole(t *testing.T) {
	members := map[string]string{"manifest.json": `[{"Config": "blobs/c", "Layers": ["blobs/1", "./blobs/2"]}]`, "blobs/c": "{}", "blobs/1": "a", "blobs/2": "b"}
	for _, without := range []string{"", "manifest.json", "blobs/c", "blobs/2"} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for name, content := range members {
			if name != without {
				require.NoError(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}))
				_, err := io.WriteString(w, content)
				require.NoError(t, err)
			}
		}
		require.NoError(t, w.Close())
		archive.Write(make([]byte, 1<<20)) // padding, which is passed on too

		passed, err := io.ReadAll(checked(io.NopCloser(bytes.NewReader(archive.Bytes()))))
		if without == "" {
			require.NoError(t, err)
			assert.True(t, bytes.Equal(archive.Bytes(), passed))
		} else {
			assert.Equal(t, domain.NotFound, domain.KindOf(err), without)
		}
	}
}
