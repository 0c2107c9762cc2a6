package ensemble

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"time"
)

const (
	// Nothing renews them unasked, and their end would stop the ensemble, so certificates last long.
	certificateYears = 10
	// backdate lets a machine whose clock is behind accept a new certificate.
	backdate = 48 * time.Hour
)

// Expires is when the certificates end.
func (e Ensemble) Expires() time.Time {
	return time.Unix(e.Issued, 0).UTC().AddDate(certificateYears, 0, 0)
}

// A holder is a certificate with its key.
type holder struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// credentials are PEM. A member's and the client's each have the key before the certificate.
type credentials struct{ ca, member, client string }

// credentials gives the same CA and the same client on every member, to the byte.
func (e Ensemble) credentials(member netip.Addr) (made credentials, err error) {
	ca, err := e.certify("authority", nil, &x509.Certificate{
		Subject:   pkix.Name{CommonName: "serviced ZooKeeper ensemble " + checksum(string(e.Secret))[:8]},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	})
	if err != nil {
		return made, err
	}
	issue := func(name string, addresses []net.IP, uses ...x509.ExtKeyUsage) (string, error) {
		leaf, err := e.certify(fmt.Sprint(name, " ", e.Issued), ca, &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, IPAddresses: addresses,
			NotBefore: time.Unix(e.Issued, 0).Add(-backdate), NotAfter: e.Expires(),
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: uses,
		})
		if err != nil {
			return "", err
		}
		key, err := x509.MarshalPKCS8PrivateKey(leaf.key)
		return encode("PRIVATE KEY", key) + encode("CERTIFICATE", leaf.cert.Raw), err
	}
	made.ca = encode("CERTIFICATE", ca.cert.Raw)
	if made.member, err = issue(member.String(), []net.IP{member.AsSlice()}, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth); err != nil {
		return made, err
	}
	// It names no address, so the agents, which all get it, cannot pose as members.
	made.client, err = issue("serviced", nil, x509.ExtKeyUsageClientAuth)
	return made, err
}

// certify derives a key for a purpose, and has it signed by the issuer, or else by itself.
func (e Ensemble) certify(purpose string, issuer *holder, cert *x509.Certificate) (*holder, error) {
	const scalarBytes, serialBytes = 32, 16
	derived, err := hkdf.Key(sha256.New, e.Secret, nil, purpose, scalarBytes+serialBytes)
	if err != nil {
		return nil, fmt.Errorf("derive a key: %w", err)
	}
	derived[0] &= 0x7f // which keeps it below the curve's order
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), derived[:scalarBytes])
	if err != nil {
		return nil, fmt.Errorf("derive a key: %w", err)
	}
	cert.SerialNumber = new(big.Int).SetBytes(derived[scalarBytes:])
	self := &holder{cert, key}
	if issuer == nil {
		issuer = self
	}
	// With no source of randomness, the signature is the deterministic one of RFC 6979.
	der, err := x509.CreateCertificate(nil, cert, issuer.cert, key.Public(), issuer.key)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate: %w", err)
	}
	self.cert, err = x509.ParseCertificate(der)
	return self, err
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
