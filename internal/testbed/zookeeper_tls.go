package testbed

import (
	"crypto/x509"
	"encoding/pem"
	"testing"
	"time"

	"serviced/internal/pki"
)

// ZooKeeperTLS holds an ensemble's certificates, as PEM.
type ZooKeeperTLS struct {
	// Identity is the key and the certificate that every member shows.
	Identity string
	// Client is what a client needs. The members trust its CA too.
	Client pki.ClientTLS
}

// NewZooKeeperTLS makes a CA, and certifies a client and the members at that address, for that long.
func NewZooKeeperTLS(t testing.TB, ip string, life time.Duration) *ZooKeeperTLS {
	t.Helper()
	ca, err := pki.NewCA(pki.RandomID(8), time.Now())
	Require(t, err)
	ca.Life = life
	certify := func(name string) (cert, key string) {
		creds, err := ca.NewCredentials(name)
		Require(t, err)
		der, err := x509.MarshalPKCS8PrivateKey(creds.Certificate().PrivateKey)
		Require(t, err)
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: creds.Certificate().Leaf.Raw})),
			string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	}
	cert, key := certify(ip)
	made := &ZooKeeperTLS{Identity: key + cert, Client: pki.ClientTLS{CA: string(ca.PEM())}}
	made.Client.Cert, made.Client.Key = certify("client")
	return made
}

// SecureZooKeeperForTest starts one quick server on loopback, with a plain port and a secure one, that lasts for the test.
// Its certificates last a day.
func SecureZooKeeperForTest(t testing.TB) (*ZooKeeper, pki.ClientTLS) {
	t.Helper()
	certificates := NewZooKeeperTLS(t, "127.0.0.1", 24*time.Hour)
	z, err := StartZooKeeper(ZooKeeperOptions{Quick: true, TLS: certificates, Settings: map[string]string{"maxSessionTimeout": "60000"}})
	Require(t, err)
	closeWithTest(t, z)
	return z, certificates.Client
}
