package imports

import (
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

// The test runs itself again in a namespace, whose default route leads nowhere.
func TestOnlyTCPIsSentToNames(t *testing.T) {
	t.Parallel()
	const inside = "IMPORTS_TEST_INSIDE"
	if os.Getenv(inside) == "" {
		ns, err := testbed.NewNamespace()
		testbed.Require(t, err)
		defer ns.Close()
		require.NoError(t, ns.IP("addr add 192.0.2.1/24 dev lo", "route add default dev lo"))
		again := exec.Command(os.Args[0], "-test.run", t.Name())
		again.Env = append(os.Environ(), inside+"=1")
		require.NoError(t, testbed.Run(ns, again))
		return
	}
	send := func(to string) error {
		conn, err := net.Dial("udp", to)
		require.NoError(t, err)
		defer conn.Close()
		_, err = conn.Write([]byte("hello"))
		return err
	}
	nft, err := nftables.New()
	require.NoError(t, err)
	fallback := nft.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "fallback"})
	require.NoError(t, nft.Flush())
	require.NoError(t, barTheRest(fallback, &expr.Verdict{Kind: expr.VerdictDrop}))
	assert.ErrorIs(t, send("240.240.0.1:53"), syscall.EPERM, "on a kernel that cannot reject")
	nft.DelTable(fallback)
	require.NoError(t, nft.Flush())

	require.NoError(t, addRule())
	assert.ErrorIs(t, send("240.240.0.1:53"), syscall.EPERM)
	assert.NoError(t, send("192.0.2.1:53"))

	listener, err := net.Listen("tcp", redirectTarget)
	require.NoError(t, err)
	defer listener.Close()
	conn, err := net.Dial("tcp", "240.240.0.1:53")
	require.NoError(t, err)
	assert.NoError(t, conn.Close())
}
