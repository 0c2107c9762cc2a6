package client

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// FuzzEndpoint checks that a token is sent nowhere but to the address that was given.
func FuzzEndpoint(f *testing.F) {
	for _, seed := range []string{"https://master:4979/", "[::1]:1", "a:1@b:2", "a/b:1", "http://a:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, endpoint string) {
		masters, err := parseEndpoints([]string{endpoint})
		if err != nil {
			require.Equal(t, domain.Invalid, domain.KindOf(err))
			return
		}
		require.Contains(t, endpoint, masters[0])
		parsed, err := url.Parse(origin(masters[0]) + "/api")
		require.NoError(t, err)
		require.Equal(t, &url.URL{Scheme: "https", Host: masters[0], Path: "/api"}, parsed)
	})
}
