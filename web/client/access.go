package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

const meetPatience = 10 * time.Second

// PresentedCA is the CA that a master says is its cluster's. Nothing vouches for it: the caller must, before using it.
func PresentedCA(ctx context.Context, endpoint string) (*x509.Certificate, error) {
	masters, err := parseEndpoints([]string{endpoint})
	if err != nil {
		return nil, err
	}
	patient, cancel := context.WithTimeout(ctx, meetPatience)
	defer cancel()
	//nolint:gosec // nothing is sent over this connection
	dialer := tls.Dialer{Config: &tls.Config{ServerName: api.MasterName, InsecureSkipVerify: true, MinVersion: tls.VersionTLS12}}
	conn, err := dialer.DialContext(patient, "tcp", masters[0])
	if err != nil {
		return nil, unanswered(ctx, masters, map[string]error{masters[0]: err})
	}
	defer conn.Close()
	chain := conn.(*tls.Conn).ConnectionState().PeerCertificates
	ca := chain[len(chain)-1]
	if !ca.IsCA || chain[0].VerifyHostname(api.MasterName) != nil {
		return nil, domain.Errorf(domain.Invalid, "what listens at %s is not a serviced master; check the address and the port", masters[0])
	}
	return ca, nil
}

// Login trades a password or a link's code for a session. It alone works with Config.Anonymous.
func (c *Client) Login(ctx context.Context, login api.Login) (api.Session, error) {
	return submit[api.Session](ctx, c, http.MethodPost, login, "login")
}

// Logout ends the client's own session.
func (c *Client) Logout(ctx context.Context) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "logout")
}

// Me is who the cluster takes the client for.
func (c *Client) Me(ctx context.Context) (domain.Caller, error) {
	return get[domain.Caller](ctx, c, "me")
}

// ChangePassword changes the signed-in user's own password.
func (c *Client) ChangePassword(ctx context.Context, change api.PasswordChange) (api.Result, error) {
	return c.change(ctx, http.MethodPost, change, "me", "password")
}

// SignInLink makes a link that signs one browser in, with the client's rights.
func (c *Client) SignInLink(ctx context.Context) (api.SignInLink, error) {
	return submit[api.SignInLink](ctx, c, http.MethodPost, nil, "sign-in-links")
}

// Master is the address of the master that last gave a good answer.
func (c *Client) Master() string { return c.inOrder()[0] }

// ServesPlain reports whether Master answers this machine without TLS, as a development cluster does.
func (c *Client) ServesPlain(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, c.patience.greet)
	defer cancel()
	probe, err := http.NewRequestWithContext(ctx, http.MethodHead, "http://"+c.Master()+prefix+"/me", nil)
	if err != nil {
		return false
	}
	answer, err := c.transport.RoundTrip(probe)
	if err != nil {
		return false
	}
	defer answer.Body.Close()
	return answer.StatusCode == http.StatusUnauthorized
}

// Users lists the users.
func (c *Client) Users(ctx context.Context) ([]api.User, error) {
	return get[[]api.User](ctx, c, "users")
}

// AddUser makes a user.
func (c *Client) AddUser(ctx context.Context, user api.NewUser) (api.Result, error) {
	return c.change(ctx, http.MethodPost, user, "users")
}

// ChangeUser changes a user's rights or password.
func (c *Client) ChangeUser(ctx context.Context, name string, change api.UserChange) (api.Result, error) {
	return c.change(ctx, http.MethodPatch, change, "users", name)
}

// RemoveUser removes a user, with their sessions and tokens.
func (c *Client) RemoveUser(ctx context.Context, name string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "users", name)
}

// Tokens lists the caller's API tokens, or everyone's for an admin.
func (c *Client) Tokens(ctx context.Context) ([]api.Token, error) {
	return get[[]api.Token](ctx, c, "tokens")
}

// CreateToken makes an API token.
func (c *Client) CreateToken(ctx context.Context, token api.NewToken) (api.IssuedToken, error) {
	return submit[api.IssuedToken](ctx, c, http.MethodPost, token, "tokens")
}

// RevokeToken revokes an API token, named by ID or by a name that only it has.
func (c *Client) RevokeToken(ctx context.Context, name string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "tokens", name)
}
