package limittest

import (
	"archive/tar"
	"bytes"
	"fmt"
	"net/http"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"

	"serviced/internal/archive"
	"serviced/internal/pki"
)

func zipped(t *testing.T, plain []byte) string {
	var out bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, err := zip.Write(plain)
	require.NoError(t, err)
	require.NoError(t, zip.Close())
	return out.String()
}

// member is part of an archive. Its content may be less than the size that it claims.
func member(t *testing.T, name string, size int, content string) []byte {
	var out bytes.Buffer
	require.NoError(t, tar.NewWriter(&out).WriteHeader(&tar.Header{Name: name, Size: int64(size), Format: tar.FormatGNU}))
	return append(append(out.Bytes(), content...), make([]byte, -len(content)&511)...)
}

// hole is a sparse file in GNU's old form, which package tar can read but not write.
func hole(t *testing.T, name string, size int) []byte {
	head := member(t, name, 0, "")
	head[156] = tar.TypeGNUSparse
	copy(head[483:], fmt.Sprintf("%011o", size))
	copy(head[148:], repeat(" ", 8))
	sum := 0
	for _, b := range head {
		sum += int(b)
	}
	copy(head[148:], fmt.Sprintf("%06o\x00", sum))
	return head
}

// opening is a real backup's index and key.
func opening(t *testing.T) (plain []byte) {
	var out bytes.Buffer
	w, err := archive.NewWriter(&out, new(archive.Index), new(archive.Records), pki.NewKey(), true)
	require.NoError(t, err)
	require.NoError(t, w.Finish())
	zip, err := gzip.NewReader(&out)
	require.NoError(t, err)
	members := tar.NewReader(zip)
	for range 2 {
		header, err := members.Next()
		require.NoError(t, err)
		var content bytes.Buffer
		_, err = content.ReadFrom(members)
		require.NoError(t, err)
		plain = append(plain, member(t, header.Name, content.Len(), content.String())...)
	}
	return plain
}

func (m *master) backups(t *testing.T) {
	crowded := `{"Apps": [` + repeat("{},", 500_000) + `{}]}`
	for cause, plain := range map[string][]byte{
		"index.json is larger than 32":              member(t, "index.json", 32*mib+1, ""),
		"index.json holds more than 1000000 values": member(t, "index.json", len(crowded), crowded),
		"cluster.sealed is larger than 256":         append(opening(t), member(t, "cluster.sealed", 256*mib+1, "")...),
		"does not write expand to more than 1":      append(opening(t), hole(t, "cluster.sealed", 1024*mib+1)...),
	} {
		m.refusal(t, cause, func(t *testing.T) { m.refuses(t, "POST /restore", zipped(t, plain), http.StatusBadRequest, cause) })
	}
}
