package format_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/internal/format"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{`{"Format":1,"Name":"a","Counts":{"b":2}}`, `{"Format":1}`, ` {"Name":"a", "Format": 1}`, `{"Format":12,"Name":"a"}`, `null`} {
		f.Add([]byte(seed))
	}
	type record struct {
		Name   string         `json:",omitempty"`
		Counts map[string]int `json:",omitzero"`
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var read, again record
		if err := format.Version(1).Decode(data, &read); err != nil {
			require.Regexp(t, `^it (is damaged|has format \d+)`, err.Error())
			return
		}
		require.True(t, json.Valid(data))
		stored := format.Version(1).Encode(read)
		require.NoError(t, format.Version(1).Decode(stored, &again))
		require.Equal(t, read, again)
		require.ErrorContains(t, format.Version(1).Decode(format.Version(12).Encode(read), &again), "it has format 12")
	})
}
