package vault

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

func testBackend(t *testing.T, whole Backend) {
	ctx, b := t.Context(), Within(whole, "apps/one")
	require.NoError(t, whole.Put(ctx, "apps/one-more/packs/a", []byte("another's")))
	require.NoError(t, b.Put(ctx, "packs/a", []byte("0123456789")))
	require.NoError(t, b.Put(ctx, "packs/b", nil))
	require.NoError(t, b.Put(ctx, "other", []byte("x")))

	for _, c := range []struct {
		offset, length int64
		want           string
	}{{0, -1, "0123456789"}, {7, -1, "789"}, {2, 3, "234"}, {0, 1, "0"}, {3, 0, ""}, {8, 5, "89"}, {10, 1, ""}, {50, 5, ""}} {
		got, err := b.Get(ctx, "packs/a", c.offset, c.length)
		require.NoError(t, err, c)
		assert.Equal(t, c.want, string(got), c)
	}
	for prefix, want := range map[string][]Object{
		"": {{"other", 1}, {"packs/a", 10}, {"packs/b", 0}}, "packs/": {{"packs/a", 10}, {"packs/b", 0}}, "packs/a": {{"packs/a", 10}}, "none/": nil,
	} {
		got, err := b.List(ctx, prefix)
		require.NoError(t, err)
		assert.ElementsMatch(t, want, got, prefix)
	}
	require.NoError(t, b.Delete(ctx, "packs/a"))
	require.NoError(t, b.Delete(ctx, "packs/a"))
	_, err := b.Get(ctx, "packs/a", 0, -1)
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, err, "packs/a")

	for _, name := range []string{"", "../one-more/packs/a", "/a", "a//b", "a/", ".tmp/a", "a b"} {
		_, err := b.Get(ctx, name, 0, -1)
		assert.ErrorContains(t, err, "cannot name", name)
		assert.ErrorContains(t, b.Put(ctx, name, nil), "cannot name", name)
		assert.ErrorContains(t, b.Delete(ctx, name), "cannot name", name)
	}
	_, err = b.List(ctx, "../")
	assert.Error(t, err)
}

func TestDir(t *testing.T) {
	t.Parallel()
	dir, outside := t.TempDir(), t.TempDir()
	testBackend(t, Dir(dir))

	stale, fresh := filepath.Join(dir, tempDir, "stale"), filepath.Join(dir, tempDir, "fresh")
	require.NoError(t, os.WriteFile(stale, nil, 0o600))
	require.NoError(t, os.WriteFile(fresh, nil, 0o600))
	require.NoError(t, os.Chtimes(stale, time.Time{}, time.Now().Add(-2*staleTemp)))
	require.NoError(t, Dir(dir).Put(t.Context(), "new/a", nil))
	assert.NoFileExists(t, stale)
	assert.FileExists(t, fresh)
	for name, want := range map[string]fs.FileMode{"new": 0o700, "new/a": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm())
	}

	require.NoError(t, os.Symlink(outside, filepath.Join(dir, "link")))
	require.Error(t, Dir(dir).Put(t.Context(), "link/a", nil))
	assert.NoFileExists(t, filepath.Join(outside, "a"))

	absent := filepath.Join(dir, "absent")
	require.ErrorContains(t, Dir(absent).Put(t.Context(), "a", nil), absent)
	assert.NoDirExists(t, absent)
	_, err := Dir(absent).Get(t.Context(), "a", 0, -1)
	require.Error(t, err)
	assert.NotErrorIs(t, err, fs.ErrNotExist)
}

func TestS3(t *testing.T) {
	t.Parallel()
	ns, err := testbed.NewNamespace()
	testbed.Require(t, err)
	t.Cleanup(func() { assert.NoError(t, ns.Close()) })
	server := testbed.S3ForTest(t, ns, "")
	open := func(location, secret string) Backend {
		b, err := S3(S3Config{
			Location: location, Endpoint: server.Endpoint(), Region: testbed.S3Region, AccessKey: testbed.S3AccessKey, SecretKey: secret, Dial: ns.DialContext,
		})
		require.NoError(t, err)
		return b
	}
	good := open("s3://"+testbed.S3Bucket+"/some/prefix/", testbed.S3SecretKey)
	testBackend(t, good)

	s, data := &shelf{T: t, backend: Within(good, "app"), Access: Access{Key: random(9, 32)}}, random(1, 9<<20)
	s.save(random(2, 1<<20))
	refs, _ := s.save(data)
	assert.Positive(t, s.reclaim(refs).Freed)
	s.requireHolds(refs, data)

	_, err = open("s3://"+testbed.S3Bucket, "mistyped").Get(t.Context(), "a", 0, -1)
	require.ErrorContains(t, err, "refuses the keys")
	assert.NotContains(t, err.Error(), "mistyped")
	_, err = open("s3://no-such-bucket", testbed.S3SecretKey).Get(t.Context(), "a", 0, -1)
	require.ErrorContains(t, err, "no such bucket")
	assert.NotErrorIs(t, err, fs.ErrNotExist)

	w := s.open().NewWriter(t.Context())
	defer w.Close()
	server.Stop()
	_, _, err = w.Chunks(bytes.NewReader([]byte("new")))
	require.NoError(t, err)
	_, _, err = w.Flush()
	assert.ErrorContains(t, err, server.Endpoint())
}

func TestS3TakesNothingForGranted(t *testing.T) {
	for want, change := range map[string]func(*S3Config){
		"endpoint":     func(c *S3Config) { c.Endpoint = "" },
		"nothing else": func(c *S3Config) { c.Endpoint = "http://user:password@127.0.0.1:1" },
		"https://":     func(c *S3Config) { c.Endpoint = "127.0.0.1:1" },
		"region":       func(c *S3Config) { c.Region = "" },
		"secret key":   func(c *S3Config) { c.SecretKey = "" },
		"bucket":       func(c *S3Config) { c.Location = "s3:///prefix" },
		"prefix":       func(c *S3Config) { c.Location = "s3://bucket/../other" },
	} {
		cfg := S3Config{Location: "s3://bucket", Endpoint: "http://127.0.0.1:1", Region: "r", AccessKey: "a", SecretKey: "s"}
		change(&cfg)
		_, err := S3(cfg)
		assert.ErrorContains(t, err, want)
	}
}
