package web

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"serviced/domain/api"
	"serviced/facade"
)

func accessRoutes(f *facade.Facade) []route {
	a := f.Access
	addUser := func(ctx context.Context, _ string, user api.NewUser) (api.Result, error) { return a.AddUser(ctx, user) }
	return []route{
		{post, "/login", "session.login", public, "Sign in with a password, or with a link's code", login(a)},
		{post, "/logout", "session.logout", viewer, "End the caller's session", logout(a)},
		{get, "/me", "session.me", viewer, "Who the caller is, and their rights", plain(a.Me)},
		{post, "/me/password", "session.password", viewer, "Change the caller's own password", changePassword(a)},
		{post, "/sign-in-links", "session.link", viewer, "A link that signs one browser in as the caller", plain(a.Link)},

		{get, "/users", "user.list", admin | clusterWide, "The users", plain(a.Users)},
		{post, "/users", "user.add", admin | clusterWide, "Add a user",
			withSecretBody(addUser, `{"Name": TEXT, "Password": TEXT, "Role": TEXT}, optionally with "Pools": [TEXT]`)},
		{patch, "/users/:id", "user.change", admin | clusterWide, "Change a user's rights or password",
			withSecretBody(a.ChangeUser, `an object with any of "Role": TEXT, "Pools": [TEXT] and "Password": TEXT`)},
		{remove, "/users/:id", "user.remove", admin | clusterWide, "Remove a user, with their sessions and tokens", byID(a.RemoveUser)},

		{get, "/tokens", "token.list", viewer, "The caller's API tokens, or everyone's for an admin", plain(a.Tokens)},
		{post, "/tokens", "token.create", viewer, "Make an API token", withBody(a.CreateToken)},
		{remove, "/tokens/:id", "token.revoke", viewer, "Revoke an API token", byID(a.RevokeToken)},
	}
}

func login(a facade.Access) handler {
	return custom(func(ctx context.Context, r *request) (api.Session, error) {
		asked, err := decodeSecret[api.Login](`{"Name": TEXT, "Password": TEXT} or {"Code": TEXT}, optionally with "Browser": true`)(r)
		if err != nil {
			return api.Session{}, err
		}
		signedIn, err := a.Login(ctx, asked, remoteAddress(r.r))
		if err != nil {
			return api.Session{}, withRetryAfter(r.w, err)
		}
		if asked.Browser {
			http.SetCookie(r.w, sessionCookie(a.ClusterID(), r.r, signedIn.Cookie, int(time.Until(signedIn.Expires).Seconds())))
		}
		return signedIn.Session, nil
	}).reading(bodyOf[api.Login](mediaJSON))
}

func logout(a facade.Access) handler {
	return custom(func(ctx context.Context, r *request) (api.Result, error) {
		result, err := a.Logout(ctx)
		if err == nil && r.r.Header.Get(api.SessionKeyHeader) != "" {
			http.SetCookie(r.w, sessionCookie(a.ClusterID(), r.r, "", -1))
		}
		return result, err
	})
}

func changePassword(a facade.Access) handler {
	return custom(func(ctx context.Context, r *request) (api.Result, error) {
		change, err := decodeSecret[api.PasswordChange](`{"Old": TEXT, "New": TEXT}`)(r)
		if err != nil {
			return api.Result{}, err
		}
		result, err := a.ChangePassword(ctx, change, remoteAddress(r.r))
		return result, withRetryAfter(r.w, err)
	}).reading(bodyOf[api.PasswordChange](mediaJSON))
}

func sessionCookie(clusterID string, r *http.Request, value string, seconds int) *http.Cookie {
	return newCookie(r, cookieName(clusterID, r), value, prefix, seconds)
}

// newCookie lasts for so many seconds. With fewer than none it removes the browser's.
func newCookie(r *http.Request, name, value, path string, seconds int) *http.Cookie {
	return &http.Cookie{ //nolint:gosec // only serviced dev, on loopback, serves without TLS
		Name: name, Value: value, Path: path, MaxAge: seconds,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: r.TLS != nil,
	}
}

func withRetryAfter(w http.ResponseWriter, err error) error {
	if throttled, ok := errors.AsType[*facade.ThrottledError](err); ok {
		w.Header().Set("Retry-After", strconv.Itoa(int(throttled.Wait.Seconds())))
	}
	return err
}

// whileAdmitted ties a reply that lasts, such as a stream or a terminal, to its caller's credential and rights.
func (s *server) whileAdmitted(r *http.Request, route route) (*http.Request, context.CancelFunc) {
	if route.handler.out.media == mediaJSON {
		return r, func() {}
	}
	ctx, release := s.identities.While(r.Context(), facade.CallerOf(r.Context()))
	return r.WithContext(ctx), release
}
