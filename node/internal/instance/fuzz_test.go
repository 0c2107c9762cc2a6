package instance

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// FuzzStatus checks that a status is read only whole, and can be written over whatever a container left in its file.
func FuzzStatus(f *testing.F) {
	data, err := json.Marshal(Status{})
	require.NoError(f, err)
	f.Add(data, []byte("the rest of a longer one\n"))
	path := filepath.Join(f.TempDir(), "status")
	f.Fuzz(func(t *testing.T, data, rest []byte) {
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "%s %s\n%s", checksum(data), data, rest), 0o600))
		var status Status
		if readLine(path, &status) == nil {
			require.True(t, json.Valid(data))
			_, err := json.Marshal(status) // it goes into the host's report
			require.NoError(t, err)
		}
		var word string
		require.NoError(t, writeLine(path, "new"))
		require.NoError(t, readLine(path, &word))
		require.Equal(t, "new", word)
	})
}

// FuzzQuote checks that a secret is not quoted, wherever in a line it stands.
func FuzzQuote(f *testing.F) {
	f.Add("password=", "HUNTER", " is wrong")
	f.Add(strings.Repeat("é", 98), "HUNTERHUNT", "ER\xff")
	f.Fuzz(func(t *testing.T, before, secret, after string) {
		// Capitals tell the secret from the rest, and from "[secret]".
		secret = strings.Map(func(r rune) rune { return 'A' + r%26 }, secret)
		q := NewQuoter([]domain.Secret{{Value: []byte(secret + "\n")}})
		line := strings.ToLower(before) + secret + strings.ToLower(after)
		quote := q.Quote(line[:min(len(line), q.Needs())])
		require.NotRegexp(t, `[A-Z]`, quote)
		require.True(t, utf8.ValidString(quote))
		require.LessOrEqual(t, len(quote), quoteBytes+len("[secret]..."))
	})
}
