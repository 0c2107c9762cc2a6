package dao

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExpiredTicketsAreSweptAndAUsersGoWithThem(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		tree := s.raw()
		a := s.store()
		a.do(func(tx *Tx) error {
			tx.AddUser(User{Name: "oncall@example.com"})
			tx.AddTicket(Ticket{Hash: "expired", Expires: time.Now().Add(-time.Minute)})
			tx.AddTicket(Ticket{Hash: "valid", Expires: time.Now().Add(time.Hour), User: "oncall@example.com"})
			tx.AddTicket(Ticket{Hash: "endless"})
			return nil
		})
		require.NoError(t, a.Sync(s.ctx))
		s.sweep(a.lead().Janitor(), 1)
		assert.ElementsMatch(t, []string{"valid", "endless"}, tree.list(ticketsDir))

		a.do(func(tx *Tx) error { tx.RemoveUser(a.User("oncall@example.com")); return nil })
		assert.Equal(t, []string{"endless"}, tree.list(ticketsDir))
	})
}
