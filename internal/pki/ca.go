package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"

	"serviced/domain"
)

const (
	caYears = 30
	// backdate lets a machine whose clock is behind accept a new certificate.
	backdate = 48 * time.Hour
)

// PrivateKey is a key in PKCS #8 form.
type PrivateKey []byte

// NewPrivateKey makes a P-256 key.
func NewPrivateKey() (PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("make a key: %w", err)
	}
	return x509.MarshalPKCS8PrivateKey(key)
}

func (k PrivateKey) signer() (crypto.Signer, error) {
	parsed, err := x509.ParsePKCS8PrivateKey(k)
	if err != nil {
		return nil, fmt.Errorf("read a private key: %w", err)
	}
	signer, ok := parsed.(crypto.Signer)
	if !ok {
		return nil, errors.New("read a private key: it cannot sign")
	}
	return signer, nil
}

// Request is a certificate request, which proves to the CA that the sender holds the key.
func (k PrivateKey) Request() ([]byte, error) {
	signer, err := k.signer()
	if err != nil {
		return nil, err
	}
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, signer)
}

// Applicant is the proven holder of a key.
type Applicant struct {
	key     crypto.PublicKey
	KeyHash string
}

// ReadRequest checks a certificate request.
func ReadRequest(der []byte) (Applicant, error) {
	request, err := x509.ParseCertificateRequest(der)
	if err == nil {
		err = request.CheckSignature()
	}
	if err != nil {
		return Applicant{}, fmt.Errorf("read the certificate request: %w", err)
	}
	sum := sha256.Sum256(request.RawSubjectPublicKeyInfo)
	return Applicant{key: request.PublicKey, KeyHash: hex.EncodeToString(sum[:])}, nil
}

// CA is a cluster's certificate authority.
type CA struct {
	Cert []byte // DER
	Key  PrivateKey
}

// NewCA makes a certificate authority.
func NewCA(clusterID string, now time.Time) (CA, error) {
	key, err := NewPrivateKey()
	if err != nil {
		return CA{}, err
	}
	signer, err := key.signer()
	if err != nil {
		return CA{}, err
	}
	self := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "serviced cluster " + clusterID},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.AddDate(caYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, self, self, signer.Public(), signer)
	if err != nil {
		return CA{}, fmt.Errorf("make the cluster's CA: %w", err)
	}
	return CA{Cert: cert, Key: key}, nil
}

// PEM is the CA's certificate as clients take it.
func (ca CA) PEM() []byte { return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Cert}) }

// Issue certifies an applicant under host names or IP addresses. The certificate lasts as long as
// the CA: a host loses its rights by being removed, and never because a cluster was switched off.
func (ca CA) Issue(to Applicant, names ...string) ([]byte, error) {
	return ca.issue(to, names, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
}

func (ca CA) issue(to Applicant, names []string, uses ...x509.ExtKeyUsage) ([]byte, error) {
	parent, err := x509.ParseCertificate(ca.Cert)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's CA: %w", err)
	}
	signer, err := ca.Key.signer()
	if err != nil {
		return nil, err
	}
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: names[0]},
		NotBefore:   parent.NotBefore,
		NotAfter:    parent.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: uses,
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, name)
		}
	}
	cert, err := x509.CreateCertificate(rand.Reader, leaf, parent, to.key, signer)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate: %w", err)
	}
	return cert, nil
}

// NewCredentials makes a key and certifies it.
func (ca CA) NewCredentials(names ...string) (*Credentials, error) {
	cert, key, err := ca.certifyNewKey(names, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	if err != nil {
		return nil, err
	}
	return LoadCredentials(ca.Cert, cert, key)
}

// NewPass makes a key and certifies it for a client only, so that its bearer can never pose as a server.
func (ca CA) NewPass(name string) (*domain.Pass, error) {
	cert, key, err := ca.certifyNewKey([]string{name}, x509.ExtKeyUsageClientAuth)
	if err != nil {
		return nil, err
	}
	return &domain.Pass{CA: ca.Cert, Cert: cert, Key: key}, nil
}

func (ca CA) certifyNewKey(names []string, uses ...x509.ExtKeyUsage) (cert []byte, key PrivateKey, err error) {
	if key, err = NewPrivateKey(); err != nil {
		return nil, nil, err
	}
	signer, err := key.signer()
	if err != nil {
		return nil, nil, err
	}
	cert, err = ca.issue(Applicant{key: signer.Public()}, names, uses...)
	return cert, key, err
}

// Credentials are what a daemon shows and trusts in a TLS handshake.
type Credentials struct {
	Roots *x509.CertPool
	// Cert carries the CA after the leaf, for joining machines that know only its hash.
	Cert tls.Certificate
}

// LoadCredentials parses a CA, a certificate and its key.
func LoadCredentials(ca, cert []byte, key PrivateKey) (*Credentials, error) {
	root, err := x509.ParseCertificate(ca)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's CA: %w", err)
	}
	signer, err := key.signer()
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(root)
	return &Credentials{Roots: roots, Cert: tls.Certificate{Certificate: [][]byte{cert, ca}, PrivateKey: signer}}, nil
}
