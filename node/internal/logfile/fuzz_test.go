package logfile

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// FuzzLog checks that output is read back byte for byte, whatever a crash has left before it.
func FuzzLog(f *testing.F) {
	f.Add([]byte("torn"), []byte("a b\n\nhalf"), []byte("x err F y\n"))
	path := filepath.Join(f.TempDir(), "log")
	f.Fuzz(func(t *testing.T, debris, stdout, stderr []byte) {
		read := func(content []byte) (out, errs string) {
			require.NoError(t, os.WriteFile(path, content, 0o600))
			var first, second bytes.Buffer
			require.NoError(t, Read(t.Context(), path, domain.LogOptions{Tail: -1}, &first, &second))
			return first.String(), second.String()
		}
		records := appendRecords(appendRecords(nil, time.Time{}, streamOut, stdout), time.Time{}, streamErr, stderr)
		out, errs := read(records)
		require.Equal(t, string(stdout), out)
		require.Equal(t, string(stderr), errs)
		out, errs = read(bytes.Join([][]byte{debris, records}, []byte("\n")))
		require.True(t, strings.HasSuffix(out, string(stdout)) && strings.HasSuffix(errs, string(stderr)))
	})
}
