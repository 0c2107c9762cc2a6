package conf

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const somePEM = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), AdminFile)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestWriteThenRead(t *testing.T) {
	path := saved(t, "old")
	want := Client{Endpoints: []string{"a:1", "[::1]:2"}, CA: []byte(somePEM), Token: `t # "$x`}
	require.NoError(t, Write(path, want))

	got, err := Read(path)
	require.NoError(t, err)
	assert.Equal(t, want, got)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())

	require.ErrorContains(t, Write(path, Client{Token: "a\nSERVICED_ENDPOINT=b"}), "line break")
	got, err = Read(path)
	require.NoError(t, err)
	assert.Equal(t, want, got, "a refused write changes nothing")
}

func TestReadAsPeopleSaveIt(t *testing.T) {
	text := "# ours\r\n\r\n  export SERVICED_ENDPOINT = \"a:1, b:2,\" # both\r\nOTHER=1\r\nSERVICED_TOKEN=old # a lone CR ends a line too\r" +
		"SERVICED_TOKEN='$(id)' # last wins\r\nSERVICED_CA='" + base64.StdEncoding.EncodeToString([]byte(somePEM)) + "'"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)

	for name, content := range map[string]string{"CRLF": text, "BOM": "\ufeff" + text, "UTF-16": utf16} {
		got, err := Read(saved(t, content))
		require.NoError(t, err, name)
		assert.Equal(t, Client{Endpoints: []string{"a:1", "b:2"}, CA: []byte(somePEM), Token: "$(id)"}, got, name)
	}
}

func TestReadNamesTheFault(t *testing.T) {
	for content, want := range map[string]string{
		"A=1\nsecret\n":            "admin.conf:2: expected KEY=value",
		`SERVICED_TOKEN="secret`:   "admin.conf:1: the quote is not closed",
		`SERVICED_TOKEN=$(secret)`: "admin.conf:1: commands in $(...) or backquotes are never run",
		"SERVICED_CA=secret":       "admin.conf: SERVICED_CA is neither",
	} {
		_, err := Read(saved(t, content))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestOrFillsOnlyWhatIsMissing(t *testing.T) {
	c := Client{Token: "mine"}
	assert.Equal(t, []string{KeyEndpoint, KeyCA}, c.Missing())
	c = c.Or(Client{Endpoints: []string{"a:1"}, CA: []byte(somePEM), Token: "theirs"})
	assert.Empty(t, c.Missing())
	assert.Equal(t, "mine", c.Token)
}
