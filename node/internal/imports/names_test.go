package imports

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/route"
)

const dockerHosts = "127.0.0.1\tlocalhost\n172.17.0.2\tBox # the container\n"

func block(lines ...string) string {
	return blockStart + "\n" + strings.Join(lines, "\n") + "\n" + blockEnd + "\n"
}

func TestBlockLeavesTheRestAlone(t *testing.T) {
	t.Parallel()
	entries := func(names ...string) (all []hostEntry) {
		for _, name := range names {
			all = append(all, hostEntry{name, netip.MustParseAddr("240.240.0.1")})
		}
		return all
	}
	const db, api, added = "240.240.0.1\tdb", "240.240.0.1\tapi", "10.0.0.9 added\n"
	for name, c := range map[string]struct {
		old   string
		names []string
		want  string
	}{
		"first":              {dockerHosts, []string{"db", "DB"}, dockerHosts + block(db)},
		"no last newline":    {"::1 x", []string{"db"}, "::1 x\n" + block(db)},
		"new names go last":  {dockerHosts + block(db) + added, []string{"api", "db"}, dockerHosts + block(db, api) + added},
		"none left":          {dockerHosts + block(db) + added, nil, dockerHosts + added},
		"its end is deleted": {blockStart + "\n" + db + "\n" + added, []string{"db"}, block(db) + added},
		"not ours to give":   {dockerHosts, []string{"box", "localhost", "a.localhost", "", "a b", "a\n1.1.1.1", "a#", "a..b", "10.0.0.1", "7"}, dockerHosts},
		"only in a comment":  {dockerHosts, []string{"container"}, dockerHosts + block("240.240.0.1\tcontainer")},
	} {
		got := withBlock(c.old, entries(c.names...))
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, got, withBlock(got, entries(c.names...)), name)
	}
}

func TestAnAddressIsNeverShared(t *testing.T) {
	t.Parallel()
	b, seen := newBook(), map[netip.Addr]bool{}
	first, err := b.address("db")
	require.NoError(t, err)
	for i := range 5000 { // enough for hashes to collide
		addr, err := b.address(fmt.Sprint("name", i))
		require.NoError(t, err)
		require.False(t, seen[addr] || addr == first)
		require.True(t, netip.MustParsePrefix("240.240.0.0/16").Contains(addr))
		seen[addr] = true
	}
	for _, b := range []*book{b, newBook()} {
		again, _ := b.address("db")
		assert.Equal(t, first, again)
		assert.Equal(t, "db", b.name(first))
	}
}

func TestNamesAreKeptInTheHostsFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "hosts")
	n := newNames(path, nil)
	n.ownIP = func() netip.Addr { return netip.MustParseAddr("172.17.0.2") }
	listen := func() error { return nil }
	published := func(w *route.Wiring) string {
		require.NoError(t, n.publish(w, listen))
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(content)
	}
	wiring := &route.Wiring{Own: []string{"web"}, Names: []route.Name{{Name: "db"}}}
	assert.NoError(t, n.publish(&route.Wiring{}, listen), "nothing is missed")
	assert.ErrorIs(t, n.publish(wiring, listen), os.ErrNotExist)

	db, _ := n.book.address("db")
	for range 2 { // the second time, the command has overwritten it
		require.NoError(t, os.WriteFile(path, []byte(dockerHosts), 0o600))
		assert.Equal(t, dockerHosts+block("172.17.0.2\tweb", db.String()+"\tdb"), published(wiring))
		published(wiring)
	}
	assert.Equal(t, dockerHosts, published(&route.Wiring{}))

	n.unusable = errors.New("no nf_tables")
	assert.ErrorIs(t, n.publish(wiring, listen), n.unusable)
	content, _ := os.ReadFile(path)
	assert.Equal(t, dockerHosts+block("172.17.0.2\tweb"), string(content), "no name leads out of the container")
}
