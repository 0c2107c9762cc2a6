package dao

import (
	"cmp"
	"context"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/pki"
)

// User is a person who signs in with a password.
type User struct {
	Name string
	domain.Rights
	Password pki.PasswordHash
	// Networks are those from which the user last signed in, latest first.
	Networks  []string `json:",omitempty"`
	CreatedAt time.Time
	UpdatedAt time.Time

	version int32
}

// TicketKind says how a ticket is shown.
type TicketKind string

// The kinds of ticket.
const (
	TicketToken   TicketKind = "token"   // an API token
	TicketSession TicketKind = "session" // a command line that has signed in
	TicketBrowser TicketKind = "browser" // a cookie, which counts only with its key
	TicketLink    TicketKind = "link"    // a code that is traded, once, for a session
)

// Ticket is what a secret opens. The secret itself is not stored.
type Ticket struct {
	// Hash is that of the secret.
	Hash string
	Kind TicketKind
	// User bounds the ticket's rights. It is empty for one that stems from an admin token.
	User string `json:",omitempty"`
	// Name and Rights are a token's.
	Name   string        `json:",omitempty"`
	Rights domain.Rights `json:",omitzero"`
	// Via is the hash of the token that asked for a link. The link and its session act as that token, and end with it.
	Via string `json:",omitempty"`
	// KeyHash is that of a browser's key.
	KeyHash   string `json:",omitempty"`
	CreatedAt time.Time
	Expires   time.Time `json:",omitzero"`
}

// Expired reports whether the ticket's time is up.
func (t *Ticket) Expired(now time.Time) bool { return !t.Expires.IsZero() && !now.Before(t.Expires) }

// User is the user with that name, or nil.
func (s *Store) User(name string) *User { return one(s.cache, s.cache.user, name) }

// Users lists the users by name.
func (s *Store) Users() []*User {
	return all(s.cache, s.cache.users, s.cache.user, func(a, b *User) int { return cmp.Compare(a.Name, b.Name) })
}

func (c *cache) user(name string) *User {
	stored, ok := c.users[name]
	if !ok {
		return nil
	}
	user := *stored.record
	user.version = stored.version
	return &user
}

// Ticket is the ticket whose secret has that hash, or nil. It may have expired.
func (s *Store) Ticket(hash string) *Ticket { return one(s.cache, s.cache.ticket, hash) }

// Tickets lists the tickets, oldest first.
func (s *Store) Tickets() []*Ticket {
	return all(s.cache, s.cache.tickets, s.cache.ticket, func(a, b *Ticket) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Hash, b.Hash))
	})
}

func (c *cache) ticket(hash string) *Ticket { return c.tickets[hash].record }

// AddUser stores a new user, provided that nothing at all was changed since the others were counted.
func (tx *Tx) AddUser(user User) {
	tx.alone = true
	tx.create(usersDir, user.Name, user)
}

// SetUser stores a changed copy of a cached user.
func (tx *Tx) SetUser(user User) {
	tx.add(coordinator.Set(child(usersDir, user.Name), encode(user), user.version))
}

// RemoveUser removes a user with all their tickets.
func (tx *Tx) RemoveUser(user *User) {
	tx.add(coordinator.Delete(child(usersDir, user.Name), user.version))
	tx.RemoveTickets(func(t *Ticket) bool { return t.User == user.Name })
}

// AddTicket stores a new ticket.
func (tx *Tx) AddTicket(ticket Ticket) { tx.create(ticketsDir, ticket.Hash, ticket) }

// RemoveTicket makes the change depend on the ticket still being there, so that only one change can spend it.
func (tx *Tx) RemoveTicket(ticket *Ticket) {
	tx.add(coordinator.Delete(child(ticketsDir, ticket.Hash), coordinator.AnyVersion))
}

// RemoveTickets removes all that match, provided that nothing at all was changed since they were listed.
func (tx *Tx) RemoveTickets(match func(*Ticket) bool) {
	tx.alone = true
	for _, ticket := range tx.store.Tickets() {
		if match(ticket) {
			tx.RemoveTicket(ticket)
		}
	}
}

// sweepTickets trusts the cache, since a ticket never changes.
func (j *Janitor) sweepTickets(ctx context.Context, now time.Time) error {
	var ops []coordinator.Op
	for _, ticket := range j.term.store.Tickets() {
		if ticket.Expired(now) {
			ops = append(ops, coordinator.Delete(child(ticketsDir, ticket.Hash), coordinator.AnyVersion))
		}
	}
	return j.deleteAll(ctx, ops)
}
