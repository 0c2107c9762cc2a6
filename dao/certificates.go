package dao

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"serviced/coordinator"
	"serviced/domain"
)

// Certificate is one of the operator's. Its chain and key stay sealed, in the cache too, until they are asked for.
type Certificate struct {
	Name string
	CertificateFacts
	sealed  []byte
	version int32
}

// CertificateFacts are what may be shown of a certificate.
type CertificateFacts struct {
	// Names are the host names, in lower case, and the IP addresses that it covers.
	Names     []string
	Issuer    string
	Expires   time.Time
	UpdatedAt time.Time
}

type certificateRecord struct {
	CertificateFacts
	Sealed []byte
}

// certificateLabel is sealed with the contents, so that no other node can be passed off as this one.
func certificateLabel(name string) []byte { return []byte("certificate\x00" + name + "\x00") }

// Certificate is the certificate with that name, or nil.
func (s *Store) Certificate(name string) *Certificate { return one(s.cache, s.cache.certificate, name) }

// Certificates lists the certificates by name.
func (s *Store) Certificates() []*Certificate {
	return all(s.cache, s.cache.certificates, s.cache.certificate, func(a, b *Certificate) int { return cmp.Compare(a.Name, b.Name) })
}

func (c *cache) certificate(name string) *Certificate {
	stored, ok := c.certificates[name]
	if !ok {
		return nil
	}
	return &Certificate{Name: name, CertificateFacts: stored.record.CertificateFacts, sealed: stored.record.Sealed, version: stored.version}
}

// OpenCertificate gives a certificate's chain and key.
func (s *Store) OpenCertificate(c *Certificate) (*domain.Certificate, error) {
	plain, err := s.cluster.Key.Open(c.sealed)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	record, own := bytes.CutPrefix(plain, certificateLabel(c.Name))
	if !own {
		return nil, errors.New("cannot be read: it was sealed under another name")
	}
	return decode[domain.Certificate](record)
}

// SetCertificate stores a certificate in place of old, which is nil for a new one.
// That holds only if nothing at all was changed since the others were counted.
func (tx *Tx) SetCertificate(old *Certificate, c domain.Certificate, facts CertificateFacts) {
	record := certificateRecord{CertificateFacts: facts, Sealed: tx.store.cluster.Key.Seal(slices.Concat(certificateLabel(c.Name), encode(c)))}
	if old == nil {
		tx.alone = true
		tx.create(certificatesDir, c.Name, record)
		return
	}
	tx.add(coordinator.Set(child(certificatesDir, c.Name), encode(record), old.version))
}

// RemoveCertificate removes a certificate.
func (tx *Tx) RemoveCertificate(c *Certificate) {
	tx.add(coordinator.Delete(child(certificatesDir, c.Name), c.version))
}
