package facade_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

func (m *master) selfSigned(daysLeft int, names ...string) api.CertificateFiles {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(m.t, err)
	self := &x509.Certificate{DNSNames: names, NotBefore: time.Now().AddDate(-1, 0, 0), NotAfter: time.Now().AddDate(0, 0, daysLeft)}
	cert, err := x509.CreateCertificate(rand.Reader, self, self, public, private)
	require.NoError(m.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(m.t, err)
	return api.CertificateFiles{
		Chain: api.Document{Name: "site.crt", Content: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})},
		Key:   api.Document{Name: "site.key", Content: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})},
	}
}

func TestCertificatesReachTheHostsThatServeThem(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", storefront, true)
	s := m.subscribe(m.serveCalls(), m.addHost("h1").id)
	s.await(m.id("web"))
	m.ok(m.Certificates.Add(m.ctx, "other", m.selfSigned(90, "blog.example.com")))
	for range 2 {
		files := m.selfSigned(90, "shop.example.com")
		assert.Equal(t, api.Result{IDs: []string{"shop"}}, m.ok(m.Certificates.Add(m.ctx, "shop", files)))
		assert.Empty(t, m.ok(m.Certificates.Add(m.ctx, "shop", files)).IDs)
		want := []domain.Certificate{{Name: "shop", Chain: files.Chain.Content, Key: files.Key.Content}}
		eventually(t, func() bool { return assert.ObjectsAreEqual(want, s.table.Load().Certificates) })
		assert.NotContains(t, fmt.Sprint(m.dump("/serviced")), base64.StdEncoding.EncodeToString(files.Key.Content)[:60])
	}
	m.ok(m.Certificates.Remove(m.ctx, "shop"))
	eventually(t, func() bool { return len(s.table.Load().Certificates) == 0 })
	m.refused(domain.NotFound, `"shop" not found`)(m.Certificates.Remove(m.ctx, "shop"))
}

func TestCertificatesThatNeedAnOperator(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	warnings := func(name string, files api.CertificateFiles) string {
		return fmt.Sprint(m.ok(m.Certificates.Add(m.ctx, name, files)).Warnings)
	}
	assert.Contains(t, warnings("old", m.selfSigned(-1, "a.test")), "certificate old expired at")
	assert.Contains(t, warnings("soon", m.selfSigned(13, "a.test")), "certificate soon expires at")
	assert.Contains(t, warnings("fine", m.selfSigned(15)), "covers no virtual host")
	assert.Regexp(t, `certificate old: expired at .*\ncertificate soon: expires at `, m.problems())
	assert.NotContains(t, m.problems(), "fine")

	m.swap("/serviced/certificates/old", m.swap("/serviced/certificates/fine", nil))
	assert.Contains(t, m.problems(), "certificate old: cannot be read: it was sealed under another name")
}

func TestCertificatesAreBounded(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	files := m.selfSigned(90, "a.test")
	m.refused(domain.Invalid, "certificate name")(m.Certificates.Add(m.ctx, "a/b", files))
	m.refused(domain.Invalid, "site.crt: it holds no private key")(m.Certificates.Add(m.ctx, "a", api.CertificateFiles{Chain: files.Chain}))
	for copies, cause := range map[int]string{150: "more than 32 KiB", 1000: "limit of 128 KiB"} {
		long := files
		long.Chain.Content = bytes.Repeat(files.Chain.Content, copies)
		m.refused(domain.Invalid, cause)(m.Certificates.Add(m.ctx, "a", long))
	}
	require.NoError(t, m.store.Update(m.ctx, func(tx *dao.Tx) error {
		for i := range 100 {
			tx.SetCertificate(nil, domain.Certificate{Name: strconv.Itoa(i)}, dao.CertificateFacts{})
		}
		return nil
	}))
	m.refused(domain.Conflict, "100 certificates")(m.Certificates.Add(m.ctx, "a", files))
	m.ok(m.Certificates.Add(m.ctx, "7", files))
}
