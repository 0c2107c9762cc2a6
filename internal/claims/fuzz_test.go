package claims_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/internal/claims"
)

// FuzzPortAddr checks that each address has one spelling, since two would hide a clash.
func FuzzPortAddr(f *testing.F) {
	for _, seed := range []string{"80", " :0443", "tcp://192.0.2.1:22", "[::]:1", "[::ffff:192.0.2.1]:1", "[::ffff:0.0.0.0]:1", "host:1", ":65536"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		port, err := claims.ParsePortAddr(text)
		if err != nil {
			require.ErrorContains(t, err, strconv.Quote(text))
			return
		}
		require.NotZero(t, port.Port)
		again, err := claims.ParsePortAddr(claims.PortAddr(port))
		require.NoError(t, err)
		require.Equal(t, port, again)
	})
}
