package pki

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"
)

// Credentials are what a daemon shows and trusts in a TLS handshake. The certificate may change while they are in use.
type Credentials struct {
	Roots *x509.CertPool

	ca      []byte
	key     crypto.Signer
	current atomic.Pointer[tls.Certificate]
	// renew is nil unless the holder has the CA's key.
	renew func(*x509.Certificate)
}

// LoadCredentials parses a CA, a certificate and its key.
func LoadCredentials(ca, cert []byte, key PrivateKey) (*Credentials, error) {
	signer, err := key.signer()
	if err != nil {
		return nil, err
	}
	return loadCredentials(ca, cert, signer)
}

func loadCredentials(ca, cert []byte, key crypto.Signer) (*Credentials, error) {
	root, err := x509.ParseCertificate(ca)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's CA: %w", err)
	}
	c := &Credentials{Roots: x509.NewCertPool(), ca: ca, key: key}
	c.Roots.AddCert(root)
	if err := c.Replace(cert); err != nil {
		return nil, err
	}
	return c, nil
}

// NewCredentials makes a key and certifies it. It does so again whenever the certificate is about to be shown and is due.
func (ca CA) NewCredentials(names ...string) (*Credentials, error) {
	key, err := NewPrivateKey()
	if err != nil {
		return nil, err
	}
	signer, err := key.signer()
	if err != nil {
		return nil, err
	}
	holder := Applicant{key: signer.Public()}
	cert, err := ca.Issue(holder, names...)
	if err != nil {
		return nil, err
	}
	c, err := loadCredentials(ca.Cert, cert, signer)
	if err != nil {
		return nil, err
	}
	c.renew = func(old *x509.Certificate) {
		// It was issued by this clock, so if that is yet to come, the clock has been put back.
		if now, term := ca.now(), TermOf(old); term.Due(now) || now.Before(term.Issued) {
			if cert, err := ca.Issue(holder, names...); err == nil { // the same has worked before
				_ = c.Replace(cert)
			}
		}
	}
	return c, nil
}

// Certificate is the one to show now. It carries the CA after the leaf, for joining machines that know only its hash.
func (c *Credentials) Certificate() *tls.Certificate {
	if c.renew != nil {
		c.renew(c.current.Load().Leaf)
	}
	return c.current.Load()
}

// Term is that of the certificate.
func (c *Credentials) Term() Term { return TermOf(c.Certificate().Leaf) }

// Replace has later handshakes show another certificate for the same key.
func (c *Credentials) Replace(cert []byte) error {
	leaf, err := x509.ParseCertificate(cert)
	if err != nil {
		return fmt.Errorf("read a certificate: %w", err)
	}
	if !certifies(leaf, c.key) {
		return errors.New("read a certificate: it is for another key")
	}
	c.current.Store(&tls.Certificate{Certificate: [][]byte{cert, c.ca}, PrivateKey: c.key, Leaf: leaf})
	return nil
}

func certifies(cert *x509.Certificate, key crypto.Signer) bool {
	public, ok := cert.PublicKey.(interface{ Equal(x crypto.PublicKey) bool })
	return ok && public.Equal(key.Public())
}

// VerifyUndated checks that the CA issued a certificate for a use, and for a name unless that is empty. It reads no clock.
func (c *Credentials) VerifyUndated(leaf *x509.Certificate, use x509.ExtKeyUsage, name string) error {
	_, err := leaf.Verify(x509.VerifyOptions{Roots: c.Roots, KeyUsages: []x509.ExtKeyUsage{use}, DNSName: name, CurrentTime: leaf.NotAfter})
	return err
}
