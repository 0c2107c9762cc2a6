package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"
)

func TestASecretInPlaceOfItsFileIsNotRepeated(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	// Opening these fails in three ways: no such file, a name that is too long, and not a directory.
	for _, secret := range []string{"hunter2", strings.Repeat("hunter2", 50), file + "/hunter2"} {
		root := &cli.Command{Name: programName, Subcommands: []*cli.Command{{
			Name: "open", Flags: []cli.Flag{&cli.StringFlag{Name: "passphrase-file"}},
			Action: local(func(s *session) error {
				_, err := s.passphrase()
				return err
			}),
		}}}
		var said strings.Builder
		assert.Equal(t, exitUsage, run(t.Context(), root, []string{programName, "open", "--passphrase-file", secret}, nil, &said, &said))
		assert.Contains(t, said.String(), "--passphrase-file")
		assert.NotContains(t, said.String(), "hunter2")
	}
}
