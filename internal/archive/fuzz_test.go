package archive

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/pki"
)

// withoutData is a whole archive, in which every image and volume is empty.
func withoutData(t require.TestingT, index *Index, records *Records, key pki.Key) ([]byte, error) {
	var out bytes.Buffer
	w, err := NewWriter(&out, index, records, key, false)
	if err != nil {
		return nil, err
	}
	for _, image := range index.Images {
		require.NoError(t, w.file(image.Path, 0, strings.NewReader("")))
	}
	for _, app := range index.Apps {
		for _, volume := range app.Volumes {
			require.NoError(t, w.tar.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: volume.Path + "/"}))
		}
	}
	require.NoError(t, w.Finish())
	return out.Bytes(), nil
}

// FuzzAltered changes an archive beneath its compression. Only the original may pass.
func FuzzAltered(f *testing.F) {
	key := pki.Key(bytes.Repeat([]byte{1}, 32))
	index, records := contents("data")
	archive, err := withoutData(f, index, records, key)
	require.NoError(f, err)
	zip, err := gzip.NewReader(bytes.NewReader(archive))
	require.NoError(f, err)
	original, err := io.ReadAll(zip)
	require.NoError(f, err)
	f.Add(original)
	f.Add(original[:len(original)-1])
	f.Fuzz(func(t *testing.T, plain []byte) {
		err := verify(rezip(plain), key)
		require.Equal(t, bytes.Equal(plain, original), err == nil, "%v", err)
		if err != nil {
			require.Equal(t, domain.Invalid, domain.KindOf(err))
		}
	})
}

// FuzzNames checks that whatever things are called, tar keeps them inside its directory and apart, and we read them back.
func FuzzNames(f *testing.F) {
	f.Add("prod", "shop", "db/data", "DB_data")
	f.Add("..", "/", ".", "../up")
	f.Fuzz(func(t *testing.T, deployment, name, first, second string) {
		stored, err := json.Marshal([]string{deployment, name, first, second}) // as all names in a cluster were
		require.NoError(t, err)
		var names []string
		require.NoError(t, json.Unmarshal(stored, &names))
		key := pki.Key(bytes.Repeat([]byte{1}, 32))
		index, records := contents(names[2:]...)
		app, root := &index.Apps[0], &records.Apps["app"].Services[0]
		app.Deployment, app.Name, root.DeploymentID, root.Name = names[0], names[1], names[0], names[1]
		archive, err := withoutData(t, index, records, key)
		if err != nil {
			require.ErrorContains(t, err, "is not the name of a volume")
			return
		}
		for _, volume := range app.Volumes {
			require.True(t, filepath.IsLocal(volume.Name), "%q", volume.Name)
			require.Equal(t, filepath.Clean(volume.Path), volume.Path)
			require.Len(t, strings.Split(volume.Path, "/"), 4)
		}
		require.NotEqual(t, strings.ToLower(app.Volumes[0].Path), strings.ToLower(app.Volumes[1].Path))
		r, err := Open(bytes.NewReader(archive), key)
		require.NoError(t, err)
		require.Equal(t, *index, r.Index)
		require.NoError(t, r.Verify())
	})
}
