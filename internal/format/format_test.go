package format_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/format"
)

const first format.Version = 1

type record struct {
	Name string `json:",omitempty"`
}

func TestRecordsNameTheirFormat(t *testing.T) {
	for text, want := range map[string]record{`{"Format":1,"Name":"a"}`: {Name: "a"}, `{"Format":1}`: {}} {
		assert.JSONEq(t, text, string(first.Encode(want)))
		var got record
		require.NoError(t, first.Decode([]byte(text), &got))
		assert.Equal(t, want, got)
	}
	var got record
	require.NoError(t, first.Decode([]byte("{\n \"Name\": \"a\", \"Later\": 1,\n \"Format\": 1\n}"), &got), "a person may have tidied it")
	assert.Equal(t, "a", got.Name)
}

func TestDecodeRefuses(t *testing.T) {
	for text, why := range map[string]string{
		`{"Format":2,"Name":"a"}`:  "it has format 2, and this serviced reads only format 1",
		`{"Format":12,"Name":"a"}`: "it has format 12",
		`{"Format":2,"Name":[]}`:   "it has format 2",
		`{"Format":1,"Name":"a`:    "damaged",
		`{"Format":1,"Name":[]}`:   "damaged",
		`{"Name":"a"}`:             "damaged",
		`null`:                     "damaged",
		``:                         "damaged",
	} {
		var got record
		assert.ErrorContains(t, first.Decode([]byte(text), &got), why, text)
		assert.Zero(t, got, text)
	}
}

func TestFiles(t *testing.T) {
	path, got := filepath.Join(t.TempDir(), "state.json"), record{Name: "default"}
	require.NoError(t, first.ReadFile(path, &got))
	assert.Equal(t, "default", got.Name)

	require.NoError(t, first.WriteFile(path, record{Name: "saved"}))
	require.NoError(t, first.ReadFile(path, &got))
	assert.Equal(t, "saved", got.Name)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())

	require.NoError(t, (first+1).WriteFile(path, record{}))
	assert.ErrorContains(t, first.ReadFile(path, &got), path+": it has format 2")
}
