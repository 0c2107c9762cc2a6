package imports

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzHostsFile checks that a name adds one line at most, and that the file settles and can be put back.
func FuzzHostsFile(f *testing.F) {
	f.Add("127.0.0.1 localhost\n192.0.2.1 db # theirs", "DB")
	f.Add("a\n"+blockStart+"\n192.0.2.2\told\n"+blockEnd+"\nb\n", "cache")
	f.Add(blockStart+"\n192.0.2.3 mine\n", "x\n192.0.2.4 y")
	f.Add(blockStart, "db")
	f.Add(strings.Repeat("\n"+blockStart+"\n192.0.2.2\tweb\n"+blockEnd, 2), "db")
	f.Fuzz(func(t *testing.T, content, name string) {
		addr := netip.AddrFrom4([4]byte{rangeByte, rangeByte, 0, 1})
		entries := []hostEntry{{"web", addr}, {name, addr.Next()}}
		next := withBlock(content, entries)
		require.Equal(t, next, withBlock(next, entries))
		require.LessOrEqual(t, strings.Count(next, "\n"), strings.Count(content, "\n")+len(entries)+3)
		require.Equal(t, strings.Fields(withBlock(content, nil)), strings.Fields(withBlock(next, nil)))
	})
}
