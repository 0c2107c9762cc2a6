package archive

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/filetree"
	"serviced/internal/pki"
	"serviced/internal/vault"
)

var imageID = "sha256:" + strings.Repeat("ab", 32)

func newRepo(t *testing.T) (*vault.Repo, *vault.Writer) {
	repo, err := vault.Open(t.Context(), vault.Dir(t.TempDir()), vault.Access{})
	require.NoError(t, err)
	w := repo.NewWriter(t.Context())
	t.Cleanup(w.Close)
	return repo, w
}

// sample has an image, and the same tree as three volumes whose names make awkward paths.
func sample(t *testing.T, key pki.Key, includeKey bool) (archive []byte, tree vault.Ref) {
	repo, w := newRepo(t)
	importer := filetree.NewImporter(w)
	for _, member := range []*tar.Header{
		{Name: "", Typeflag: tar.TypeDir, Mode: 0o755},
		{Name: "a", Typeflag: tar.TypeReg, Mode: 0o640, Size: 5},
		{Name: "b", Typeflag: tar.TypeLink, Linkname: "a"},
		{Name: "c", Typeflag: tar.TypeSymlink, Linkname: "a", Mode: 0o777},
	} {
		member.ModTime = time.Unix(1_700_000_000, 0)
		require.NoError(t, importer.Add(member.Name, member, strings.NewReader("money")))
	}
	tree, _, err := importer.Finish()
	require.NoError(t, err)
	image, _, err := w.Stream(strings.NewReader("layers"))
	require.NoError(t, err)
	_, _, err = w.Flush()
	require.NoError(t, err)

	index, records := contents("db/data", "db_data", ".")
	var out bytes.Buffer
	writer, err := NewWriter(&out, index, records, key, includeKey)
	require.NoError(t, err)
	require.NoError(t, writer.Image(t.Context(), index.Images[0], repo, image))
	for _, volume := range index.Apps[0].Volumes {
		require.NoError(t, writer.Volume(t.Context(), volume, repo, tree, nil))
	}
	require.NoError(t, writer.Finish())
	return out.Bytes(), tree
}

func contents(volumes ...string) (*Index, *Records) {
	app := App{ID: "app", Deployment: "prod", Name: "..", Images: []string{imageID}}
	for _, name := range volumes {
		app.Volumes = append(app.Volumes, Volume{Name: name})
	}
	root := domain.Service{ID: app.ID, DeploymentID: app.Deployment, Settings: domain.Settings{Name: app.Name}}
	return &Index{TakenAt: time.Unix(1_700_000_000, 5).UTC(), Images: []Image{{ID: imageID, Size: 6}}, Apps: []App{app}},
		&Records{Secrets: map[string][]byte{"password": []byte("hunter2")}, Apps: map[string]Definition{app.ID: {Services: []domain.Service{root}}}}
}

func verify(archive []byte, key pki.Key) error {
	r, err := Open(bytes.NewReader(archive), key)
	if err != nil {
		return err
	}
	return r.Verify()
}

func unzip(t *testing.T, archive []byte) []byte {
	zip, err := gzip.NewReader(bytes.NewReader(archive))
	require.NoError(t, err)
	plain, err := io.ReadAll(zip)
	require.NoError(t, err)
	return plain
}

func rezip(plain []byte) []byte {
	var out bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&out, gzip.HuffmanOnly)
	_, _ = zip.Write(plain)
	_ = zip.Close()
	return out.Bytes()
}

func TestTarExtractsIt(t *testing.T) {
	archive, _ := sample(t, pki.NewKey(), false)
	dir := t.TempDir()
	extract := exec.CommandContext(t.Context(), "tar", "-xzf", "-", "-C", dir)
	extract.Stdin = bytes.NewReader(archive)
	said, err := extract.CombinedOutput()
	require.NoError(t, err, "%s", said)
	assert.Empty(t, string(said))
	for path, want := range map[string]string{
		"apps/prod/_/db_data/a": "money", "apps/prod/_/db_data~2/b": "money", "apps/prod/_/_/c": "money",
		"images/sha256-" + imageID[7:] + ".tar": "layers", indexName: `"Name": "db/data"`,
	} {
		content, err := os.ReadFile(filepath.Join(dir, path))
		require.NoError(t, err)
		assert.Contains(t, string(content), want)
	}
	assert.NotContains(t, string(unzip(t, archive)), "password")
	assert.NoFileExists(t, filepath.Join(dir, keyName))
}

func TestAnEncryptedOneGivesBackAllWithItsOwnKey(t *testing.T) {
	archive, tree := sample(t, pki.NewKey(), true)
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	encrypted, err := age.EncryptReader(bytes.NewReader(archive), identity.Recipient())
	require.NoError(t, err)
	plain, err := age.Decrypt(encrypted, identity)
	require.NoError(t, err)

	r, err := Open(plain, nil)
	require.NoError(t, err)
	assert.Equal(t, "hunter2", string(r.Records.Secrets["password"]))
	require.NoError(t, r.Image(r.Index.Images[0], func(content io.Reader) error {
		layers, err := io.ReadAll(content)
		assert.Equal(t, "layers", string(layers))
		return err
	}))
	_, w := newRepo(t)
	for _, volume := range r.Index.Apps[0].Volumes {
		importer := filetree.NewImporter(w)
		require.NoError(t, r.Volume(volume, importer.Add))
		got, _, err := importer.Finish()
		require.NoError(t, err)
		assert.Equal(t, tree, got)
	}
	assert.NoError(t, r.Finish())
}

func TestDamageIsCaughtAnywhere(t *testing.T) {
	key := pki.NewKey()
	archive, _ := sample(t, key, false)
	plain := unzip(t, archive)
	require.NoError(t, verify(rezip(plain), key))
	flipped := func(data []byte, at int) []byte {
		data = slices.Clone(data)
		data[at] ^= 0x10
		return data
	}
	for at := len(archive) - 1; at >= 0; at -= 13 {
		require.ErrorContains(t, verify(archive[:at], key), "cut short", "at %d", at)
	}
	require.Error(t, verify(flipped(archive, len(archive)-6), key))
	// With gzip's own checksum mended, only the archive's is left.
	for at := 0; at < len(plain); at += 128 {
		require.Error(t, verify(rezip(flipped(plain, at)), key), "flipped at %d", at)
		require.ErrorContains(t, verify(rezip(plain[:at]), key), "cut short", "at %d", at)
	}
	assert.ErrorContains(t, verify(slices.Concat(archive, archive), key), "after its end")
}

func TestRefusalsSayWhy(t *testing.T) {
	key := pki.NewKey()
	archive, _ := sample(t, key, false)
	edited := func(old, replacement string) []byte {
		return rezip(bytes.Replace(unzip(t, archive), []byte(old), []byte(replacement), 1))
	}
	assert.ErrorIs(t, verify(archive, nil), ErrNoKey)
	assert.ErrorContains(t, verify(archive, pki.NewKey()), "recovery key is not that of")
	assert.ErrorContains(t, verify([]byte("Name: a template"), key), "not a backup")
	assert.ErrorContains(t, verify(edited(`"Format": 1`, `"Format": 2`), key), "it has format 2")
	assert.ErrorContains(t, verify(edited(`"db/data"`, `"../data"`), key), "has been changed")
	assert.ErrorContains(t, verify(edited("money", "MONEY"), key), "checksum does not match")

	var huge bytes.Buffer
	require.NoError(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: indexName, Size: 1 << 40}))
	assert.ErrorContains(t, verify(rezip(huge.Bytes()), key), "is larger than")

	for _, name := range []string{"../up", "/root", "a/../b", "", "a\nb"} {
		index, records := contents(name)
		assert.ErrorContains(t, index.check(records), "not the name of a volume", "%q", name)
	}
}
