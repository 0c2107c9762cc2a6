package facade

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
)

const (
	// These two bound what a serving host is sent.
	maxCertificates = 100
	maxChainBytes   = 32 << 10
	expiryNotice    = 14 * 24 * time.Hour
)

// Certificates stores the operator's certificates, for virtual hosts and public ports. No reply and no error holds a key.
type Certificates struct{ state }

// List gives every certificate, less its key.
func (c Certificates) List(ctx context.Context) ([]api.Certificate, error) {
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	list := []api.Certificate{}
	for _, stored := range c.store.Certificates() {
		list = append(list, api.Certificate{Name: stored.Name, Names: stored.Names, Issuer: stored.Issuer, Expires: stored.Expires, UpdatedAt: stored.UpdatedAt})
	}
	return list, nil
}

// Add stores a certificate, in place of any other of that name.
func (c Certificates) Add(ctx context.Context, name string, files api.CertificateFiles) (api.Result, error) {
	if err := domain.ValidateName("certificate name", name); err != nil {
		return api.Result{}, err
	}
	bundle, err := readBundle(files)
	if err != nil {
		return api.Result{}, domain.Errorf(domain.Invalid, "%v", err)
	}
	leaf := bundle.Leaf
	facts := dao.CertificateFacts{Names: bundle.Names(), Issuer: cmp.Or(leaf.Issuer.CommonName, leaf.Issuer.String()), Expires: leaf.NotAfter.UTC(), UpdatedAt: now()}
	return c.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		result.Warnings = certificateWarnings(name, bundle, now())
		old := c.store.Certificate(name)
		if old == nil && len(c.store.Certificates()) >= maxCertificates {
			return domain.Errorf(domain.Conflict, "the cluster has %d certificates, which is the most; remove one with `serviced cert remove`", maxCertificates)
		}
		if old != nil {
			if stored, err := c.store.OpenCertificate(old); err == nil && bytes.Equal(stored.Chain, bundle.Chain) {
				return nil
			}
		}
		tx.SetCertificate(old, domain.Certificate{Name: name, Chain: bundle.Chain, Key: bundle.Key}, facts)
		result.IDs = append(result.IDs, name)
		return nil
	})
}

func readBundle(files api.CertificateFiles) (*pki.Bundle, error) {
	chain, key := files.Chain, files.Key
	chain.Name = cmp.Or(chain.Name, "the certificate's file")
	if key.Name == "" && len(key.Content) == 0 {
		key = chain
	}
	key.Name = cmp.Or(key.Name, "the key's file")
	for _, file := range []api.Document{chain, key} {
		if len(file.Content) > api.MaxCertificateFileBytes {
			return nil, fmt.Errorf("%s: it is larger than the limit of %d KiB", file.Name, api.MaxCertificateFileBytes>>10)
		}
	}
	bundle, err := pki.ReadBundle(chain.Name, chain.Content, key.Name, key.Content)
	if err == nil && len(bundle.Chain) > maxChainBytes {
		return nil, fmt.Errorf("%s: its certificates take more than %d KiB; leave only the site's own and its intermediates", chain.Name, maxChainBytes>>10)
	}
	return bundle, err
}

func certificateWarnings(name string, bundle *pki.Bundle, at time.Time) (warnings []string) {
	if trouble := expiry(bundle.Leaf.NotAfter, at); trouble != "" {
		warnings = append(warnings, fmt.Sprintf("certificate %s %s", name, trouble))
	}
	if start := bundle.Leaf.NotBefore; at.Before(start) {
		warnings = append(warnings, fmt.Sprintf("certificate %s is not valid until %s, and clients refuse it before then", name, start.UTC().Format(time.RFC3339)))
	}
	if len(bundle.Names()) == 0 {
		warnings = append(warnings, fmt.Sprintf("certificate %s has no subject alternative name, so it covers no virtual host", name))
	}
	return warnings
}

// expiry is empty for a certificate that has time left.
func expiry(expires, at time.Time) string {
	when := expires.UTC().Format(time.RFC3339)
	switch {
	case at.After(expires):
		return "expired at " + when + ", and clients refuse it"
	case expires.Sub(at) <= expiryNotice:
		return "expires at " + when
	default:
		return ""
	}
}

// Remove removes a certificate.
func (c Certificates) Remove(ctx context.Context, name string) (api.Result, error) {
	return c.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		stored := c.store.Certificate(name)
		if stored == nil {
			return domain.Errorf(domain.NotFound, "certificate %q not found", name)
		}
		tx.RemoveCertificate(stored)
		result.IDs = append(result.IDs, name)
		return nil
	})
}

// addCertificates reports those that are about to expire, have expired or cannot be opened.
func (p *problems) addCertificates(store *dao.Store, at time.Time) {
	for _, stored := range store.Certificates() {
		level, trouble := domain.LevelWarning, expiry(stored.Expires, at)
		if _, err := store.OpenCertificate(stored); err != nil {
			level, trouble = domain.LevelError, err.Error()
		} else if at.After(stored.Expires) {
			level = domain.LevelError
		}
		if trouble != "" {
			p.add(level, about("certificate "+stored.Name), "%s; replace it with `serviced cert add`, or remove it", trouble)
		}
	}
	ends := store.CoordinatorExpiries()
	for _, name := range slices.Sorted(maps.Keys(ends)) {
		if ends[name].Sub(at) <= expiryNotice {
			p.add(domain.LevelWarning, about("ZooKeeper"), "%s ends at %s, after which no daemon can connect; replace it", name, ends[name].UTC().Format(time.RFC3339))
		}
	}
}
