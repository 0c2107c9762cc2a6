package dao

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/domain/template"
)

// Secret is a stored secret. Its value stays sealed, in the cache too, until it is asked for.
type Secret struct {
	Name      string
	UpdatedAt time.Time
	sealed    []byte
	version   int32
}

type secretRecord struct {
	UpdatedAt time.Time
	Sealed    []byte
}

// secretLabel is sealed with the value, so that one secret's node cannot be passed off as another's.
func secretLabel(name string) []byte { return []byte("secret\x00" + name + "\x00") }

// Secret is the secret with that name, or nil.
func (s *Store) Secret(name string) *Secret { return one(s.cache, s.cache.secret, name) }

// Secrets lists the secrets by name.
func (s *Store) Secrets() []*Secret {
	return all(s.cache, s.cache.secrets, s.cache.secret, func(a, b *Secret) int { return cmp.Compare(a.Name, b.Name) })
}

func (c *cache) secret(name string) *Secret {
	stored, ok := c.secrets[name]
	if !ok {
		return nil
	}
	return &Secret{Name: name, UpdatedAt: stored.record.UpdatedAt, sealed: stored.record.Sealed, version: stored.version}
}

// Reveal gives a secret's value.
func (s *Store) Reveal(secret *Secret) ([]byte, error) {
	plain, err := s.cluster.Key.Open(secret.sealed)
	if err != nil {
		return nil, fmt.Errorf("cannot read secret %s: %w; set it again", secret.Name, err)
	}
	value, own := bytes.CutPrefix(plain, secretLabel(secret.Name))
	if !own {
		return nil, fmt.Errorf("cannot read secret %s: it was sealed under another name; set it again", secret.Name)
	}
	return value, nil
}

// SetSecret stores a value in place of old, which is nil for a new secret. Like RemoveSecret,
// it holds only if nothing at all was changed since the secret's users were looked for.
func (tx *Tx) SetSecret(old *Secret, name string, value []byte, at time.Time) {
	tx.alone = true
	record := secretRecord{UpdatedAt: at, Sealed: tx.store.cluster.Key.Seal(slices.Concat(secretLabel(name), value))}
	if old == nil {
		tx.create(secretsDir, name, record)
		return
	}
	tx.add(coordinator.Set(child(secretsDir, name), encode(record), old.version))
}

// RemoveSecret removes a secret, provided that nothing at all was changed since it was found unused.
func (tx *Tx) RemoveSecret(secret *Secret) {
	tx.alone = true
	tx.add(coordinator.Delete(child(secretsDir, secret.Name), secret.version))
}

// NeedResources makes the change depend on the pools and secrets that an application's services name. It fails if one is missing or unfit.
func (tx *Tx) NeedResources(services []domain.Service) error {
	pools, values := map[string]bool{}, map[string][]byte{}
	for i := range services {
		service := &services[i]
		if !pools[service.PoolID] {
			if tx.store.Pool(service.PoolID) == nil {
				return domain.Errorf(domain.NotFound, "pool %q not found", service.PoolID)
			}
			pools[service.PoolID] = true
			tx.needPool(service.PoolID)
		}
		for _, use := range service.Secrets {
			if err := tx.needSecret(use, values); err != nil {
				return fmt.Errorf("%s: %w", template.NewTree(services).Path(service.ID), err)
			}
		}
	}
	return nil
}

func (tx *Tx) needSecret(use domain.SecretUse, values map[string][]byte) (err error) {
	if _, known := values[use.Name]; !known {
		secret := tx.store.Secret(use.Name)
		if secret == nil {
			return domain.Errorf(domain.NotFound, "secret %q not found; set it first with `serviced secret set %s`", use.Name, use.Name)
		}
		if values[use.Name], err = tx.store.Reveal(secret); err != nil {
			return err
		}
		tx.add(coordinator.Check(child(secretsDir, use.Name), secret.version))
	}
	return CheckDelivery(use, values[use.Name])
}

// maxVariableBytes is Linux's bound on one entry of the environment.
const maxVariableBytes = 128 << 10

// CheckDelivery says why a value cannot be delivered in the way asked for, without giving any of it away.
func CheckDelivery(use domain.SecretUse, value []byte) error {
	switch {
	case use.Variable == "":
		return nil
	case bytes.IndexByte(value, 0) >= 0:
		return domain.Errorf(domain.Invalid, "secret %s cannot be the variable %s with a NUL byte in its value; deliver it as a file", use.Name, use.Variable)
	case len(use.Variable)+len("=")+len(value) >= maxVariableBytes:
		return domain.Errorf(domain.Invalid, "secret %s is too long for the variable %s, which holds less than %s; deliver it as a file",
			use.Name, use.Variable, domain.Bytes(maxVariableBytes))
	default:
		return nil
	}
}
