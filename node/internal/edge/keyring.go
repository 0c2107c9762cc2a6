package edge

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"serviced/domain"
	"serviced/internal/diskfile"
)

const (
	selfSignedFile = "self-signed.pem"
	// selfSignedLife is under the most that Apple's systems accept. One with less than selfSignedMargin left is replaced.
	selfSignedLife   = 800 * 24 * time.Hour
	selfSignedMargin = 90 * 24 * time.Hour
)

// A keyring has the certificates that clients are shown.
type keyring struct {
	dir        string
	operators  atomic.Pointer[[]*tls.Certificate]
	selfSigned atomic.Pointer[tls.Certificate]

	once       sync.Once
	http, bare *tls.Config

	// These are only for update, under the Edge's lock.
	source   []domain.Certificate
	unusable []string

	signing sync.Mutex
	unsaved error
}

// config is shared by all connections, so that they can resume sessions.
func (k *keyring) config(http bool) *tls.Config {
	k.once.Do(func() {
		k.bare = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: k.certificate}
		k.http = k.bare.Clone()
		k.http.NextProtos = []string{"h2", "http/1.1"}
	})
	if http {
		return k.http
	}
	return k.bare
}

// update returns its problems.
func (k *keyring) update(source []domain.Certificate, now time.Time) []string {
	if k.operators.Load() == nil || !reflect.DeepEqual(source, k.source) {
		var usable []*tls.Certificate
		k.source, k.unusable = source, nil
		for _, c := range source {
			if pair, err := tls.X509KeyPair(c.Chain, c.Key); err != nil {
				k.unusable = append(k.unusable, fmt.Sprintf("certificate %s cannot be used: %v", c.Name, err))
			} else {
				usable = append(usable, &pair)
			}
		}
		k.operators.Store(&usable)
	}
	if err := k.renewSelfSigned(now); err != nil {
		return append(slices.Clone(k.unusable), fmt.Sprintf("cannot keep a self-signed certificate: %v", err))
	}
	return k.unusable
}

// renewSelfSigned makes another if need be, and says why the one in use is not on disk.
func (k *keyring) renewSelfSigned(now time.Time) error {
	k.signing.Lock()
	defer k.signing.Unlock()
	if !lasts(k.selfSigned.Load(), now) {
		var made *tls.Certificate
		if made, k.unsaved = loadSelfSigned(filepath.Join(k.dir, selfSignedFile), now); made != nil {
			k.selfSigned.Store(made)
		}
	}
	return k.unsaved
}

func (k *keyring) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if c := choose(*k.operators.Load(), hello, time.Now()); c != nil {
		return c, nil
	}
	_ = k.renewSelfSigned(time.Now()) // routes may not change for years; the next update reports a failure
	if c := k.selfSigned.Load(); c != nil {
		return c, nil
	}
	return nil, errors.New("there is no certificate")
}

// choose is nil if no certificate has the name. It prefers one that is valid, then the very name to a wildcard, then the one that lasts longest.
func choose(certificates []*tls.Certificate, hello *tls.ClientHelloInfo, now time.Time) *tls.Certificate {
	if hello.ServerName == "" && len(certificates) > 0 {
		return certificates[0]
	}
	var best *tls.Certificate
	bestRank := -1
	for _, c := range certificates {
		if c.Leaf.VerifyHostname(hello.ServerName) != nil {
			continue
		}
		rank := 0
		for _, merit := range []bool{
			hello.SupportsCertificate(c) == nil,
			!now.Before(c.Leaf.NotBefore) && !now.After(c.Leaf.NotAfter),
			slices.ContainsFunc(c.Leaf.DNSNames, func(name string) bool { return strings.EqualFold(name, hello.ServerName) }),
		} {
			if rank <<= 1; merit {
				rank++
			}
		}
		if rank > bestRank || (rank == bestRank && c.Leaf.NotAfter.After(best.Leaf.NotAfter)) {
			best, bestRank = c, rank
		}
	}
	return best
}

func lasts(c *tls.Certificate, now time.Time) bool {
	return c != nil && !now.Before(c.Leaf.NotBefore) && c.Leaf.NotAfter.Sub(now) > selfSignedMargin
}

// loadSelfSigned makes a certificate unless the file has a good one. It is returned even if it cannot be saved.
func loadSelfSigned(path string, now time.Time) (*tls.Certificate, error) {
	if kept, err := tls.LoadX509KeyPair(path, path); err == nil && lasts(&kept, now) {
		return &kept, nil
	}
	both, err := selfSign(now.Add(-24*time.Hour), now.Add(selfSignedLife), "localhost", "*.localhost")
	if err != nil {
		return nil, err
	}
	made, err := tls.X509KeyPair(both, both)
	if err != nil {
		return nil, err
	}
	return &made, diskfile.Write(path, both, 0o600)
}

// selfSign returns a certificate and its key, as PEM.
func selfSign(from, until time.Time, names ...string) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "serviced self-signed"}, NotBefore: from, NotAfter: until,
		DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), nil
}
