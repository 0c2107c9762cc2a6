package edge

import (
	"bufio"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// requirePassedOnAsOne checks that an instance reads exactly the one request, framed as we framed it, from the client that we saw.
func requirePassedOnAsOne(t *testing.T, r *http.Request) {
	t.Helper()
	target := requestTarget(r)
	if target == "" || r.Method == http.MethodConnect {
		return
	}
	head := string(appendHead(nil, r, target, "X-Forwarded-For: 192.0.2.1\r\n", upgradeOf(r)))
	require.Equal(t, len(head)-4, strings.Index(head, "\r\n\r\n"), "%q", head)
	require.Equal(t, strings.Count(head, "\r\n"), strings.Count(head, "\n"), "%q", head)
	require.Equal(t, strings.Count(head, "\r\n"), strings.Count(head, "\r"), "%q", head)
	got, err := http.ReadRequest(bufio.NewReader(strings.NewReader(head)))
	require.NoError(t, err, "%q", head)
	require.Equal(t, []string{r.Method, target, r.Host}, []string{got.Method, got.RequestURI, got.Host})
	require.Equal(t, r.ContentLength, got.ContentLength)
	require.Equal(t, []string{"192.0.2.1"}, got.Header["X-Forwarded-For"])
	for name := range got.Header {
		require.NotContains(t, []string{"Forwarded", "Proxy", "X-Real-Ip", "X_forwarded_for", "Proxy-Authorization"}, name)
	}
	require.NotEqual(t, "h2c", strings.ToLower(got.Header.Get("Upgrade")))
}

func FuzzRequest(f *testing.F) {
	f.Add("GET /a%20b?c HTTP/1.1\r\nHost: shop:80\r\nConnection: upgrade, x-a\r\nUpgrade: websocket\r\nX-A: b\r\nX_Forwarded_For: c\r\n\r\n")
	f.Add("POST http://shop/a HTTP/1.1\r\nTransfer-Encoding: chunked\r\nContent-Length: 3\r\nTrailer: X-Sum, Host\r\nTE: trailers\r\n\r\n1\r\na\r\n0\r\nX-Sum: 1\r\n\r\n")
	f.Add("PUT / HTTP/1.0\r\nContent-Length: 2\r\nX-Forwarded-For: a\r\n b\r\n\r\nab")
	f.Fuzz(func(t *testing.T, stream string) {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(stream)))
		if err != nil {
			return
		}
		requirePassedOnAsOne(t, r)
		_, _ = io.Copy(io.Discard, r.Body) // which fills in the trailers
		for line := range strings.Lines(string(appendFields(nil, r.Trailer, nil))) {
			require.Regexp(t, `^[^\s:]+: [^\r\n]*\r\n$`, line)
			require.NotRegexp(t, `^(?i)(host|content-length|x-forwarded-for):`, line)
		}
	})
}

// FuzzRequestOverHTTP2 gives the parts of a request one by one, as HTTP/2 does, where no line break ends them.
func FuzzRequestOverHTTP2(f *testing.F) {
	f.Add("GET", "/a", "shop", "x-a", "b")
	f.Add("GET / HTTP/1.1\r\n", "/a b", "shop\r\n", "a: b", "c\r\nd: e")
	f.Fuzz(func(t *testing.T, method, path, host, name, value string) {
		parsed, err := url.ParseRequestURI(path)
		if err != nil {
			return
		}
		requirePassedOnAsOne(t, &http.Request{
			Method: method, URL: parsed, RequestURI: path, Host: host, ProtoMajor: 2, Header: http.Header{http.CanonicalHeaderKey(name): {value}},
		})
	})
}
