package sockpath

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALinkLeadsToTheSameSocket(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("d", Max))
	require.NoError(t, os.Mkdir(dir, 0o700))
	short, release, err := link(dir)
	require.NoError(t, err)
	listener, err := net.Listen("unix", filepath.Join(short, "s"))
	release()
	require.NoError(t, err)
	defer listener.Close()
	assert.NoDirExists(t, filepath.Dir(short))

	conn, err := With(filepath.Join(dir, "s"), new(net.Dialer).DialContext)
	require.NoError(t, err)
	assert.NoError(t, conn.Close())
}
