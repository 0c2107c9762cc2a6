package web

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/web/internal/legacy"
)

// The first holds a session's token, and counts only on the legacy routes. The second is only for show.
const legacyTokenCookie, legacyNameCookie = "ZCPToken", "ZUsername"

func legacyLoginRoutes(f *facade.Facade) []route {
	return []route{
		{post, "/login", "session.login", public, "Sign in with a password", legacyLogin(f.Access)},
		{remove, "/login", "session.logout", viewer, "End the caller's session", legacyLogout(f.Access)},
	}
}

func legacyLogin(a facade.Access) handler {
	convert := func(old legacy.Login) api.Login { return api.Login{Name: old.Username, Password: old.Password} }
	const shape = `{"Username": TEXT, "Password": TEXT}`
	return restating(custom(func(ctx context.Context, r *request) (reworded, error) {
		asked, err := decodeSecret[legacy.Login](shape)(r)
		if err != nil {
			return reworded{}, err
		}
		if asked.Username == "" || asked.Password == "" {
			return reworded{}, domain.Errorf(domain.Invalid, "the body must be %s", shape)
		}
		signedIn, err := a.Login(ctx, convert(asked), remoteAddress(r.r))
		if err != nil {
			return reworded{}, fmt.Errorf("Login failed: %w", withRetryAfter(r.w, err)) //nolint:staticcheck // scripts look for the original's words
		}
		setLegacyCookies(r, signedIn.Token, signedIn.User, int(time.Until(signedIn.Expires).Seconds()))
		return reworded{signedIn.Session, inJSON(legacy.Say("Accepted"))}, nil
	}).reading(bodyOf[legacy.Login](mediaJSON)), convert)
}

func legacyLogout(a facade.Access) handler {
	return plain(a.Logout).answering(func(r *request, _ api.Result) http.Handler {
		setLegacyCookies(r, "", "", -1)
		return inJSON(legacy.Say("Logged out"))
	})
}

func setLegacyCookies(r *request, token, user string, seconds int) {
	for _, cookie := range []*http.Cookie{
		newCookie(r.r, legacyTokenCookie, token, "/", seconds), newCookie(r.r, legacyNameCookie, url.PathEscape(user), "/", seconds),
	} {
		cookie.HttpOnly = cookie.Name == legacyTokenCookie
		http.SetCookie(r.w, cookie)
	}
}
