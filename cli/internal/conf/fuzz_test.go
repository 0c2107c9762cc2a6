package conf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzRead checks that a file is refused by name, or else can be written and read again.
func FuzzRead(f *testing.F) {
	f.Add([]byte("# a remark\nexport SERVICED_ENDPOINT = 'a:1, [::1]:2' # more\r\nSERVICED_TOKEN=\"b c\"\nSERVICED_CA=LS0tLS1CRUdJTiA=\n"))
	f.Add([]byte("\xff\xfeA\x00=\x00b\x00"))
	f.Add([]byte("SERVICED_TOKEN='a"))
	f.Add([]byte("A=a\\ b\nSERVICED_TOKEN=\"$A ${A}\\$\"'$A'$ # `id`\nSERVICED_ENDPOINT=$(id)"))
	path := filepath.Join(f.TempDir(), AdminFile)
	f.Fuzz(func(t *testing.T, content []byte) {
		require.NoError(t, os.WriteFile(path, content, 0o600))
		c, err := Read(path)
		if err != nil {
			require.ErrorContains(t, err, path)
			return
		}
		if err := Write(path, c); err != nil {
			require.True(t, strings.ContainsAny(c.Token+strings.Join(c.Endpoints, ""), "'\r\n"), err)
			return
		}
		again, err := Read(path)
		require.NoError(t, err)
		require.Equal(t, c, again)
	})
}
