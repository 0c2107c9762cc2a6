package facade

import (
	"net/netip"
	"sync"
	"time"

	"serviced/domain"
)

// A name's allowance is larger than a network's and comes back sooner, so one stranger alone never uses it up.
const (
	networkTries, networkRefill = 10, 20 * time.Second
	nameTries, nameRefill       = 20, 10 * time.Second
	maxThrottled                = 10_000
	ipv6NetworkBits             = 64
)

// ThrottledError says how long to wait before the next try. Its kind is Throttled.
type ThrottledError struct{ Wait time.Duration }

func (e *ThrottledError) Error() string { return e.Unwrap().Error() }

func (e *ThrottledError) Unwrap() error {
	return domain.Errorf(domain.Throttled, "too many sign-ins have failed; try again in %v", e.Wait)
}

// networkOf is the unit in which strangers have addresses: one of IPv4, or a /64.
func networkOf(address netip.Addr) string {
	if address = address.Unmap(); address.Is6() {
		return netip.PrefixFrom(address.WithZone(""), ipv6NetworkBits).Masked().String()
	}
	return address.String()
}

// attempt is one try at a password or a code. Without a name it counts only against its network.
type attempt struct{ network, name string }

// throttle limits failed attempts. Each is charged before it is made, so that many at once gain nothing.
type throttle struct {
	mu              sync.Mutex
	networks, names allowance
}

func newThrottle() *throttle {
	return &throttle{
		networks: allowance{tries: networkTries, refill: networkRefill, whole: map[string]time.Time{}},
		names:    allowance{tries: nameTries, refill: nameRefill, whole: map[string]time.Time{}},
	}
}

// charge counts an attempt as failed, or refuses it and counts nothing.
func (t *throttle) charge(try attempt, at time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if wait := max(t.networks.wait(try.network, at), t.names.wait(try.name, at)); wait > 0 {
		return &ThrottledError{Wait: (wait + time.Second - 1).Truncate(time.Second)}
	}
	t.networks.spend(try.network, at)
	if try.name != "" {
		t.names.spend(try.name, at)
	}
	return nil
}

// refund takes back the charge for an attempt that did not fail. Earlier failures stand.
func (t *throttle) refund(try attempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.networks.refund(try.network)
	t.names.refund(try.name)
}

// allowance is a token bucket for each key, kept as the time at which it is full again.
type allowance struct {
	tries  int
	refill time.Duration
	whole  map[string]time.Time
}

func (a allowance) wait(key string, at time.Time) time.Duration {
	whole, owes := a.whole[key]
	if !owes {
		return 0
	}
	return whole.Sub(at) - time.Duration(a.tries-1)*a.refill
}

func (a allowance) spend(key string, at time.Time) {
	whole, known := a.whole[key]
	if !known && len(a.whole) >= maxThrottled {
		a.makeRoom(at)
	}
	if whole.Before(at) {
		whole = at
	}
	a.whole[key] = whole.Add(a.refill)
}

func (a allowance) refund(key string) {
	if whole, known := a.whole[key]; known {
		a.whole[key] = whole.Add(-a.refill)
	}
}

// makeRoom forgets the keys that owe nothing, or else the one that owes least: a flood of new keys frees none that is being guessed at.
func (a allowance) makeRoom(at time.Time) {
	var least string
	var soonest time.Time
	for key, whole := range a.whole {
		if !whole.After(at) {
			delete(a.whole, key)
		} else if soonest.IsZero() || whole.Before(soonest) {
			least, soonest = key, whole
		}
	}
	if len(a.whole) >= maxThrottled {
		delete(a.whole, least)
	}
}
