package embedded

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzRecord gives each input the right checksum, or none would get past it.
func FuzzRecord(f *testing.F) {
	n := &node{grants: make([]grant, 2)}
	n.Version, n.Created, n.Data = 3, 7, []byte("data")
	f.Add("/a", encode("/a", n)[versionAt:])
	f.Add("", []byte{})
	f.Fuzz(func(t *testing.T, path string, body []byte) {
		record := slices.Concat(make([]byte, versionAt), body)
		binary.BigEndian.PutUint32(record, checksum(path, record))
		read, ok := decode(path, record)
		if !ok {
			return
		}
		require.NotEmpty(t, read.grants)
		require.Equal(t, record, encode(path, read))
		record[len(record)-1] ^= 1
		_, ok = decode(path, record)
		require.False(t, ok)
		require.NotEqual(t, record, encode(path, read), "the node shares no memory with the file")
	})
}
