package web

import (
	"bytes"
	"context"
	"io"
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/rpc"
)

// maxEarlyBytes bounds what is read of a body before its sender is known.
const maxEarlyBytes = 64 << 10

var (
	errNoCredential = domain.Errorf(domain.Unauthenticated,
		"sign in, or send the header 'Authorization: Bearer TOKEN', with a token from `serviced token create` or a master's admin.conf")
	errNoKey        = domain.Errorf(domain.Unauthenticated, "the cookie opens nothing without the header %s; sign in again", api.SessionKeyHeader)
	errFollowedLink = domain.Errorf(domain.Forbidden, "this route changes something, so it takes no request that a link, an address bar or another origin's page has made")
	errCrossOrigin  = domain.Errorf(domain.Forbidden, "the request came from a page of another origin")
)

// identities tells whose credentials are whose. It is a facade.Access.
type identities interface {
	ClusterID() string
	Bearer(ctx context.Context, token string) (domain.Caller, error)
	Browser(ctx context.Context, cookie, key string) (domain.Caller, error)
	Container(ctx context.Context, from rpc.Container) (domain.Caller, error)
	While(ctx context.Context, caller domain.Caller) (context.Context, context.CancelFunc)
}

// identify tells who sent a request. Public routes do not call it.
//
// A browser must show both its cookie and its key. Cookies ignore ports, so the applications that a master's
// machine serves are sent the cookie too; the key, kept by origin, they never see. Scripts, in turn, cannot read the cookie.
func (s *server) identify(r *http.Request) (domain.Caller, error) {
	if from, relayed := rpc.ContainerOf(r.Context()); relayed {
		return s.identities.Container(r.Context(), from)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); strings.EqualFold(scheme, "Bearer") && token != "" {
		return s.identities.Bearer(r.Context(), token)
	}
	if cookie, err := r.Cookie(legacyTokenCookie); err == nil && isLegacy(r) {
		return s.identities.Bearer(r.Context(), cookie.Value)
	}
	cookie, err := r.Cookie(cookieName(s.identities.ClusterID(), r))
	if err != nil {
		return domain.Caller{}, errNoCredential
	}
	key := sessionKey(r)
	if key == "" {
		return domain.Caller{}, errNoKey
	}
	return s.identities.Browser(r.Context(), cookie.Value, key)
}

// cookieName keeps apart the clusters on one machine, and the two schemes of a development cluster, which have a key each.
func cookieName(clusterID string, r *http.Request) string {
	if r.TLS == nil {
		return "serviced-" + clusterID
	}
	return "__Secure-serviced-" + clusterID
}

// sessionKey also looks where a browser must put it when it cannot set a header.
func sessionKey(r *http.Request) string {
	if key := r.Header.Get(api.SessionKeyHeader); key != "" {
		return key
	}
	for protocol := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		if key, found := strings.CutPrefix(strings.TrimSpace(protocol), api.SessionKeyProtocol); found && isWebSocket(r) {
			return key
		}
	}
	if media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); r.Method == http.MethodPost && media == mediaForm {
		return peekForm(r).Get(api.SessionKeyField)
	}
	return ""
}

// peekForm leaves the body for the route to read.
func peekForm(r *http.Request) url.Values {
	start, _ := io.ReadAll(io.LimitReader(r.Body, maxEarlyBytes)) // a form that breaks off has no key, or fails the route
	r.Body = readCloser{io.MultiReader(bytes.NewReader(start), r.Body), r.Body}
	form, _ := url.ParseQuery(string(start))
	return form
}

type readCloser struct {
	io.Reader
	io.Closer
}

func isWebSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// checkOrigin refuses what a browser does for another site's page. A WebSocket opens with a GET, which the library takes for safe.
func checkOrigin(r *http.Request) error {
	if isWebSocket(r) {
		r = asPost(r)
	}
	if new(http.CrossOriginProtection).Check(r) != nil {
		return errCrossOrigin
	}
	return nil
}

// checkUnsafeGet is stricter than checkOrigin, as any link makes a GET. A browser may send one only for a page of our own origin.
// One that is too old to say where it comes from still keeps the cookie from other sites.
func checkUnsafeGet(r *http.Request) error {
	referrer, err := url.Parse(r.Referer())
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" || err != nil || referrer.Host != "" && referrer.Host != r.Host {
		return errFollowedLink
	}
	if r.Method == http.MethodHead {
		return domain.Errorf(domain.Invalid, "this route changes something, which HEAD may not")
	}
	return checkOrigin(asPost(r))
}

func asPost(r *http.Request) *http.Request {
	return &http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}
}

// remoteAddress trusts no header, since any client can write one.
func remoteAddress(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr()
}
