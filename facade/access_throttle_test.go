package facade

import (
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
)

func TestFailuresUseUpAnAllowanceThatComesBack(t *testing.T) {
	limit, at, try := newThrottle(), time.Now(), attempt{network: "here", name: "oncall"}
	for range networkTries {
		require.NoError(t, limit.charge(try, at))
		limit.refund(try)
		require.NoError(t, limit.charge(try, at))
	}
	for range 100 { // being refused does not lengthen the wait
		require.Equal(t, &ThrottledError{Wait: networkRefill}, limit.charge(try, at))
	}
	assert.Equal(t, domain.Throttled, domain.KindOf(limit.charge(attempt{network: "here", name: "other"}, at)))
	require.NoError(t, limit.charge(try, at.Add(networkRefill)))
	require.Error(t, limit.charge(try, at.Add(networkRefill)))
}

func TestOneStrangerCannotUseUpAName(t *testing.T) {
	limit, at, owner := newThrottle(), time.Now(), attempt{network: "office", name: "oncall"}
	for range 3600 {
		at = at.Add(time.Second)
		_ = limit.charge(attempt{network: "stranger", name: "oncall"}, at)
		require.NoError(t, limit.charge(owner, at))
		limit.refund(owner)
	}
}

func TestAFloodOfKeysIsBoundedAndFreesNoName(t *testing.T) {
	limit, at := newThrottle(), time.Now()
	for i := range nameTries {
		require.NoError(t, limit.charge(attempt{network: "n" + strconv.Itoa(i), name: "oncall"}, at))
	}
	for i := range maxThrottled + 50 {
		require.NoError(t, limit.charge(attempt{network: strconv.Itoa(i), name: strconv.Itoa(i)}, at))
	}
	assert.Len(t, limit.names.whole, maxThrottled)
	assert.Len(t, limit.networks.whole, maxThrottled)
	assert.Error(t, limit.charge(attempt{network: "new", name: "oncall"}, at))
}

func TestNetworks(t *testing.T) {
	for address, want := range map[string]string{"192.0.2.1": "192.0.2.1", "::ffff:192.0.2.1": "192.0.2.1", "2001:db8::1:2": "2001:db8::/64", "fe80::1%eth0": "fe80::/64"} {
		assert.Equal(t, want, networkOf(netip.MustParseAddr(address)))
	}
}

func TestAFullClusterDropsItsOldestSessionAndNoToken(t *testing.T) {
	tickets := []*dao.Ticket{{Kind: dao.TicketToken}}
	for i := range maxSessions + maxTokens - 1 {
		tickets = append(tickets, &dao.Ticket{Kind: dao.TicketBrowser, User: strconv.Itoa(i)})
	}
	next := &dao.Ticket{Kind: dao.TicketSession, User: "oncall"}
	assert.Equal(t, tickets[1:2], displaced(tickets, next))
	assert.Empty(t, displaced(tickets[1:], next))
}

func TestAUsersTokensDisplaceOnlyEachOthersSessions(t *testing.T) {
	tickets := []*dao.Ticket{{Kind: dao.TicketBrowser, User: "oncall"}}
	for i := range maxSessionsEach {
		tickets = append(tickets, &dao.Ticket{Kind: dao.TicketBrowser, User: "oncall", Via: strconv.Itoa(i)})
	}
	assert.Equal(t, tickets[1:2], displaced(tickets, &dao.Ticket{Kind: dao.TicketBrowser, User: "oncall", Via: "another"}))
	assert.Empty(t, displaced(tickets, tickets[0]))
}
