package facade

import (
	"crypto/tls"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain/api"
)

// keyPairs keeps the operator's certificates that have been opened, so that a handshake need not parse a key.
type keyPairs struct {
	mu     sync.Mutex
	byName map[string]keyPair
}

type keyPair struct {
	updatedAt time.Time
	opened    *tls.Certificate // nil if it cannot be, which status reports
}

// Certificate is the operator's certificate for the name by which a client has called the API, or nil.
// Of several it is the one that lasts longest. The command line's own name always gets the cluster's.
func (a Access) Certificate(serverName string) *tls.Certificate {
	name := strings.TrimSuffix(strings.ToLower(serverName), ".")
	if name == "" || name == api.MasterName {
		return nil
	}
	_, parent, _ := strings.Cut(name, ".")
	fitting := slices.DeleteFunc(a.store.Certificates(), func(c *dao.Certificate) bool {
		return !slices.Contains(c.Names, name) && !slices.Contains(c.Names, "*."+parent)
	})
	slices.SortStableFunc(fitting, func(a, b *dao.Certificate) int { return b.Expires.Compare(a.Expires) })
	var early *tls.Certificate // a renewal that is not yet valid serves only for want of another
	for _, stored := range fitting {
		switch opened := a.keyPairs.open(a.store, stored); {
		case opened == nil:
		case now().Before(opened.Leaf.NotBefore):
			early = opened
		default:
			return opened
		}
	}
	return early
}

func (k *keyPairs) open(store *dao.Store, stored *dao.Certificate) *tls.Certificate {
	k.mu.Lock()
	defer k.mu.Unlock()
	if pair, known := k.byName[stored.Name]; known && pair.updatedAt.Equal(stored.UpdatedAt) {
		return pair.opened
	}
	maps.DeleteFunc(k.byName, func(name string, _ keyPair) bool { return store.Certificate(name) == nil })
	pair := keyPair{updatedAt: stored.UpdatedAt}
	if whole, err := store.OpenCertificate(stored); err == nil {
		if parsed, err := tls.X509KeyPair(whole.Chain, whole.Key); err == nil {
			pair.opened = &parsed
		}
	}
	k.byName[stored.Name] = pair
	return pair.opened
}
