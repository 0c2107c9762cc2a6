package loadworker

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzRequest checks that no path or header points a load test anywhere but at its import. It sends nothing.
func FuzzRequest(f *testing.F) {
	f.Add([]byte(`{"Method":"POST","Path":"/a?b#c","Headers":["Host: shop:80","A"],"TLS":true}`))
	f.Add([]byte(`{"Path":"@elsewhere.invalid/"}`))
	f.Fuzz(func(t *testing.T, params []byte) {
		const address = "127.0.0.1:8080"
		r, err := readRequest(params, address)
		if err != nil {
			return
		}
		built, err := r.Request()
		require.NoError(t, err)
		require.Equal(t, address, built.URL.Host)
	})
}
