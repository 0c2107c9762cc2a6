package api

import (
	"time"

	"serviced/domain"
)

// Where a browser gives its Session.Key, without which its cookie opens nothing.
const (
	SessionKeyHeader   = "Serviced-Session-Key"
	SessionKeyProtocol = "key." // followed by the key, as a subprotocol of a WebSocket
	SessionKeyField    = "key"  // of a form
)

// Login signs in with a Name and a Password, or with the Code of a one-time link.
type Login struct {
	Name     string `json:",omitempty"`
	Password string `json:",omitempty"`
	Code     string `json:",omitempty"`
	// Browser asks for a cookie and a Key in place of a Token.
	Browser bool `json:",omitempty"`
}

// Session is the reply to a Login.
type Session struct {
	domain.Caller
	Token   string `json:",omitempty"`
	Key     string `json:",omitempty"`
	Expires time.Time
}

// SignInLink signs one browser in, once, with the rights of whoever asked for it.
type SignInLink struct {
	// Path follows a master's address. It holds the code after a #, which browsers do not send.
	Path    string
	Expires time.Time
}

// User is a person, less their password.
type User struct {
	Name string
	domain.Rights
	CreatedAt time.Time
	UpdatedAt time.Time
}

// NewUser makes a user.
type NewUser struct {
	Name     string
	Password string
	domain.Rights
}

// UserChange changes what it names. A new password ends the user's sessions.
type UserChange struct {
	Role     *domain.Role `json:",omitempty"`
	Pools    *[]string    `json:",omitempty"`
	Password *string      `json:",omitempty"`
}

// PasswordChange changes the caller's own password, and ends their other sessions.
type PasswordChange struct {
	Old string
	New string
}

// Token is an API token, less its secret.
type Token struct {
	ID   string
	Name string
	// User made it, and it never may do more than they may. It is empty for a token made with the admin token.
	User string `json:",omitempty"`
	domain.Rights
	CreatedAt time.Time
	Expires   time.Time `json:",omitzero"`
}

// NewToken makes an API token, with no more rights than the caller has.
type NewToken struct {
	Name string
	domain.Rights
	// TTL is such as 12h or 30d. Without it the token lasts until it is revoked.
	TTL string `json:",omitempty"`
}

// IssuedToken is the only reply that holds a token's secret.
type IssuedToken struct {
	Token
	Secret string
}
