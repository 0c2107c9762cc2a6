package vault

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnOversizeObjectIsNotRead(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a"), nil, 0o600))
	require.NoError(t, os.Truncate(filepath.Join(dir, "a"), maxRead+1))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(maxRead+1))
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
	}))
	defer server.Close()
	bucket, err := S3(S3Config{Location: "s3://bucket", Endpoint: server.URL, Region: "r", AccessKey: "a", SecretKey: "s"})
	require.NoError(t, err)

	for _, backend := range []Backend{Dir(dir), bucket} {
		_, err := backend.Get(t.Context(), "a", 0, -1)
		assert.ErrorContains(t, err, "a is larger than 256 MiB")
	}
}

func TestAChunkThatExpandsPastItsLimitIsNotOpened(t *testing.T) {
	c, err := newCodec(nil)
	require.NoError(t, err)
	for size, opens := range map[int]bool{2 << 20: true, 2<<20 + 1: false} {
		chunk := make([]byte, size)
		_, ok := c.openBlob(c.id(chunk), c.compress(nil, chunk))
		assert.Equal(t, opens, ok, "%d bytes", size)
	}
}
