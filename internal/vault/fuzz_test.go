package vault

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func plainRepo(f *testing.F) *Repo {
	f.Helper()
	repo, err := Open(f.Context(), new(memory), Access{})
	require.NoError(f, err)
	return repo
}

// FuzzIndex gives each input the right checksum, or none would get past it.
func FuzzIndex(f *testing.F) {
	repo, part := plainRepo(f), indexesDir+strings.Repeat("ab", nameSize)
	body := appendName(appendName(binary.BigEndian.AppendUint32(nil, 1), part), part)
	f.Add(appendEntries(binary.BigEndian.AppendUint32(body, 100), []entry{{id: ID{1}, length: 60}, {id: ID{2}, offset: 60, length: 9}}))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	packs := func(name string, size int64) *pack { return &pack{name: name, size: size} }
	f.Fuzz(func(t *testing.T, body []byte) {
		require.NoError(t, repo.backend.Put(t.Context(), part, repo.codec.appendRecord(nil, part, body)))
		parts, entries, err := repo.getIndex(t.Context(), part, packs)
		if err != nil {
			require.ErrorIs(t, err, ErrDamaged)
			require.ErrorContains(t, err, part)
			return
		}
		for _, e := range entries {
			require.True(t, IsData(e.pack.name), e.pack.name)
		}
		name, _, err := repo.putIndex(t.Context(), parts, entries)
		require.NoError(t, err)
		partsAgain, entriesAgain, err := repo.getIndex(t.Context(), name, packs)
		require.NoError(t, err)
		require.Equal(t, parts, partsAgain)
		require.Equal(t, entries, entriesAgain)
		require.NoError(t, repo.backend.Delete(t.Context(), name))
	})
}

// FuzzPack loses the index of a store, and garbles its one pack. It must give what was stored, or tell of damage.
func FuzzPack(f *testing.F) {
	repo, content := plainRepo(f), bytes.Repeat([]byte("ledger "), 50)
	w := repo.NewWriter(f.Context())
	defer w.Close()
	ref, _, err := w.Stream(bytes.NewReader(content))
	require.NoError(f, err)
	_, _, err = w.Flush()
	require.NoError(f, err)
	listing, err := repo.backend.List(f.Context(), packsDir)
	require.NoError(f, err)
	stored, err := repo.backend.Get(f.Context(), listing[0].Name, 0, -1)
	require.NoError(f, err)
	_, id, err := ref.parse()
	require.NoError(f, err)
	place := repo.likeliest(id)
	name := packsDir + strings.Repeat("cd", nameSize)
	f.Add(stored[:place.end()], appendEntries(nil, []entry{place}))
	f.Add([]byte{encodingZstd}, appendEntries(nil, []entry{{id: id, offset: 1 << 31, length: 1 << 31}}))
	dir := Dir(f.TempDir())
	f.Fuzz(func(t *testing.T, blobs, table []byte) {
		record := repo.codec.appendRecord(nil, name, table)
		require.NoError(t, dir.Put(t.Context(), name, binary.BigEndian.AppendUint32(append(bytes.Clone(blobs), record...), uint32(len(record)))))
		defer func() { require.NoError(t, dir.Delete(t.Context(), name)) }()
		salvaged, err := Open(t.Context(), dir, Access{Indexes: []string{randomName(indexesDir)}})
		require.NoError(t, err)
		if data, err := salvaged.Read(t.Context(), id); !errors.Is(err, ErrDamaged) {
			require.NoError(t, err)
			require.Equal(t, content, data)
		}
	})
}

// FuzzRecord checks that a record opens only whole, with its key and under its name.
func FuzzRecord(f *testing.F) {
	plain := plainRepo(f).codec
	keyed, err := newCodec([]byte("key"))
	require.NoError(f, err)
	f.Add(plain.appendHeader(nil))
	f.Add(keyed.seal(keyed.appendHeader(nil), []byte("body"), []byte("a")))
	f.Add([]byte(magic + "\x02........"))
	f.Fuzz(func(t *testing.T, head []byte) {
		record := append(bytes.Clone(head), checksum("a", head)...)
		if body, err := keyed.openRecord("a", record); err == nil {
			require.Equal(t, "body", string(body))
		}
		if body, err := plain.openRecord("a", record); err == nil {
			require.Equal(t, head[headerSize:], body)
		}
		for _, c := range []*codec{plain, keyed} {
			_, err := c.openRecord("another", record)
			require.ErrorContains(t, err, "another")
		}
	})
}

func FuzzRef(f *testing.F) {
	f.Add("1-" + ID{0xab}.String())
	f.Add("0-")
	f.Fuzz(func(t *testing.T, text string) {
		if depth, top, err := Ref(text).parse(); err == nil {
			require.Equal(t, strings.ToLower(text), string(rune('0'+depth))+"-"+top.String())
		}
	})
}
