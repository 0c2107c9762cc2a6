package ensemble

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParseToken(f *testing.F) {
	f.Add(example(f).Token())
	f.Add(tokenPrefix)
	f.Fuzz(func(t *testing.T, text string) {
		e, err := ParseToken(text)
		if err != nil {
			return
		}
		again, err := ParseToken(e.Token())
		require.NoError(t, err)
		require.Equal(t, e, again)
	})
}
