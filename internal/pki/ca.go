package pki

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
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
	// DefaultLife is how long the certificates that a CA issues last.
	DefaultLife = 90 * 24 * time.Hour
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
	key crypto.PublicKey
	// PublicKey is in DER, and KeyHash is its SHA-256.
	PublicKey []byte
	KeyHash   string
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
	return newApplicant(request.PublicKey, request.RawSubjectPublicKeyInfo), nil
}

// Holder is whoever has shown a certificate in a TLS handshake, which proves that they hold its key.
func Holder(cert *x509.Certificate) Applicant {
	return newApplicant(cert.PublicKey, cert.RawSubjectPublicKeyInfo)
}

func newApplicant(key crypto.PublicKey, der []byte) Applicant {
	sum := sha256.Sum256(der)
	return Applicant{key: key, PublicKey: der, KeyHash: hex.EncodeToString(sum[:])}
}

// CA is a cluster's certificate authority.
type CA struct {
	Cert []byte // DER
	Key  PrivateKey
	// Life is that of the certificates that it issues, or 0 for DefaultLife.
	Life time.Duration `json:",omitempty"`
	// Clock is nil for the machine's.
	Clock func() time.Time `json:"-"`
}

func (ca CA) now() time.Time {
	if ca.Clock == nil {
		return time.Now()
	}
	return ca.Clock()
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

// Issue certifies an applicant under host names or IP addresses.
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
	now := ca.now()
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: names[0]},
		NotBefore:   now.Add(-backdate),
		NotAfter:    now.Add(cmp.Or(ca.Life, DefaultLife)),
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

// NameGiven is the name under which a certificate shows that the CA once certified the applicant, whatever its dates.
// It is empty if it shows no such thing.
func (ca CA) NameGiven(to Applicant, cert []byte) string {
	root, rootErr := x509.ParseCertificate(ca.Cert)
	leaf, err := x509.ParseCertificate(cert)
	if rootErr != nil || err != nil || leaf.CheckSignatureFrom(root) != nil || Holder(leaf).KeyHash != to.KeyHash {
		return ""
	}
	return leaf.Subject.CommonName
}

// NewPass makes a key and certifies it for a client only, so that its bearer can never pose as a server.
func (ca CA) NewPass(name string) (*domain.Pass, error) {
	key, err := NewPrivateKey()
	if err != nil {
		return nil, err
	}
	signer, err := key.signer()
	if err != nil {
		return nil, err
	}
	cert, err := ca.issue(Applicant{key: signer.Public()}, []string{name}, x509.ExtKeyUsageClientAuth)
	if err != nil {
		return nil, err
	}
	return &domain.Pass{CA: ca.Cert, Cert: cert, Key: key}, nil
}

// IssueToServer certifies an applicant for serving only, so that the certificate opens nothing.
func (ca CA) IssueToServer(to Applicant, name string) ([]byte, error) {
	return ca.issue(to, []string{name}, x509.ExtKeyUsageServerAuth)
}
