package stacktest

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
	"serviced/internal/terminal"
)

// webClient sends what a browser would, one header at a time.
type webClient struct {
	t      *testing.T
	origin string
	http   *http.Client
}

type webReply struct {
	status int
	header http.Header
	body   []byte
}

func (c *cluster) webClient(scheme string) webClient {
	roots := x509.NewCertPool()
	require.True(c.t, roots.AppendCertsFromPEM(c.admin().CA))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	c.t.Cleanup(transport.CloseIdleConnections)
	return webClient{t: c.t, origin: scheme + "://" + c.admin().Endpoints[0], http: &http.Client{Transport: transport}}
}

func (w webClient) send(method, path, body string, headers ...string) webReply {
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.origin+"/api/v3"+path, strings.NewReader(body))
	require.NoError(w.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := w.http.Do(request)
	require.NoError(w.t, err)
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	require.NoError(w.t, err)
	return webReply{reply.StatusCode, reply.Header, content}
}

func (w webClient) signIn(login string) (cookie *http.Cookie, shown, key string) {
	reply := w.send(http.MethodPost, "/login", `{"Browser": true, `+login+`}`)
	require.Equal(w.t, http.StatusOK, reply.status, "%s", reply.body)
	var session api.Session
	require.NoError(w.t, json.Unmarshal(reply.body, &session))
	cookie, err := http.ParseSetCookie(reply.header.Get("Set-Cookie"))
	require.NoError(w.t, err)
	assert.False(w.t, bytes.Contains(reply.body, []byte(cookie.Value)), "a script could read the cookie")
	return cookie, cookie.Name + "=" + cookie.Value, session.Key
}

func TestABrowserNeedsItsCookieItsKeyAndItsOrigin(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	w := c.webClient("http")
	code, found := strings.CutPrefix(c.ok("ui"), w.origin+"/sign-in#code=")
	require.True(t, found)
	assert.Equal(t, http.StatusForbidden, w.send(http.MethodPost, "/login", `{"Code": "`+code+`"}`, "Sec-Fetch-Site", "cross-site").status)
	cookie, shown, key := w.signIn(`"Code": "` + code + `"`)
	assert.True(t, cookie.HttpOnly)
	assert.Equal(t, http.SameSiteStrictMode, cookie.SameSite)
	assert.Contains(t, cookie.Name, read[api.Status](c, "status").ClusterID)

	for why, headers := range map[string][]string{
		"no key":         {"Cookie", shown},
		"no cookie":      {api.SessionKeyHeader, key},
		"another key":    {"Cookie", shown, api.SessionKeyHeader, cookie.Value},
		"cookie as such": {"Authorization", "Bearer " + cookie.Value},
		"key as such":    {"Authorization", "Bearer " + key},
	} {
		assert.Equal(t, http.StatusUnauthorized, w.send(http.MethodGet, "/me", "", headers...).status, why)
	}
	as := func(method, path string, headers ...string) webReply {
		return w.send(method, path, "", append(headers, "Cookie", shown, api.SessionKeyHeader, key)...)
	}
	assert.JSONEq(t, `{"Token": "admin", "Role": "admin"}`, string(as(http.MethodGet, "/me").body))
	assert.Equal(t, http.StatusForbidden, as(http.MethodPost, "/logout", "Sec-Fetch-Site", "same-site").status)
	assert.Equal(t, http.StatusForbidden, as(http.MethodPost, "/logout", "Origin", "http://127.0.0.1:8080").status)

	form := w.send(http.MethodPost, "/backup/file", "passphrase=&key="+key, "Cookie", shown, "Content-Type", "application/x-www-form-urlencoded")
	assert.Contains(t, string(form.body), "passphrase", "it got in, and the route read the form")

	assert.Contains(t, as(http.MethodPost, "/logout", "Origin", w.origin).header.Get("Set-Cookie"), "Max-Age=0")
	assert.Equal(t, http.StatusUnauthorized, as(http.MethodGet, "/me").status)

	overlong := `{"Name": "nobody", "Password": "` + strings.Repeat("x", 2000) + `"}` // fails without the wait for a hash
	failed := w.send(http.MethodPost, "/login", overlong)
	for tries := 0; failed.status == http.StatusUnauthorized && tries < 100; tries++ {
		failed = w.send(http.MethodPost, "/login", overlong)
	}
	assert.Equal(t, http.StatusTooManyRequests, failed.status)
	assert.Regexp(t, `^[1-9]\d*$`, failed.header.Get("Retry-After"))
	_, code, _ = strings.Cut(c.ok("ui"), "#code=")
	w.signIn(`"Code": "` + code + `"`)
}

func TestRemovingAUserEndsTheirTerminalAndTheirStream(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.addUser("oncall", "--role", "operator")
	w := c.webClient("https")
	cookie, shown, key := w.signIn(`"Name": "oncall", "Password": "` + usersPassword + `"`)
	assert.True(t, cookie.Secure)

	c.deployShop()
	exec := w.origin + "/api/v3/services/" + c.service("web").ID + "/exec"
	ctx, cancel := context.WithTimeout(t.Context(), patience/3) // less than a socket may idle
	defer cancel()
	open := func(origin string, protocols ...string) (*websocket.Conn, error) {
		//nolint:bodyclose // the library does
		conn, _, err := websocket.Dial(ctx, exec, &websocket.DialOptions{
			HTTPClient: w.http, HTTPHeader: http.Header{"Cookie": {shown}, "Origin": {origin}}, Subprotocols: protocols,
		})
		return conn, err
	}
	_, err := open(w.origin, terminal.Protocol)
	require.ErrorContains(t, err, "401")
	_, err = open("https://127.0.0.1:8443", terminal.Protocol, api.SessionKeyProtocol+key)
	require.ErrorContains(t, err, "403")
	socket, err := open(w.origin, terminal.Protocol, api.SessionKeyProtocol+key)
	require.NoError(t, err)
	assert.Equal(t, terminal.Protocol, socket.Subprotocol())

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, w.origin+"/api/v3/changes", nil)
	require.NoError(t, err)
	request.Header = http.Header{"Cookie": {shown}, api.SessionKeyHeader: {key}}
	stream, err := w.http.Do(request)
	require.NoError(t, err)
	defer stream.Body.Close()
	require.Equal(t, http.StatusOK, stream.StatusCode)

	c.ok("user", "remove", "oncall")
	_, _ = io.Copy(io.Discard, stream.Body)
	for err == nil {
		_, _, err = socket.Read(ctx)
	}
	assert.NoError(t, ctx.Err(), "they stayed open")
}
