package pki_test

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/pki"
)

func block(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func TestReadBundle(t *testing.T) {
	ca, err := pki.NewCA("c", time.Now())
	require.NoError(t, err)
	site, err := ca.NewPass("Shop.example.com")
	require.NoError(t, err)
	parsed, err := x509.ParsePKCS8PrivateKey(site.Key)
	require.NoError(t, err)
	sec1, err := x509.MarshalECPrivateKey(parsed.(*ecdsa.PrivateKey))
	require.NoError(t, err)
	other, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	leaf, issuer, key := block("CERTIFICATE", site.Cert), string(ca.PEM()), block("PRIVATE KEY", site.Key)
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

	for name, files := range map[string][2]string{
		"plain":            {leaf + issuer, key},
		"one file":         {key + leaf + issuer, key + leaf + issuer},
		"from Windows":     {windows(leaf) + windows(issuer), windows(key)},
		"with text":        {"Bag Attributes\n" + leaf + "subject=CN=c\n" + issuer + "the end", "Key Attributes: none\n" + key},
		"issuer first":     {issuer + leaf, key},
		"no final newline": {strings.TrimSpace(leaf) + issuer, strings.TrimSpace(key)},
		"openssl ecparam":  {leaf + issuer, block("EC PARAMETERS", []byte{6, 0}) + block("EC PRIVATE KEY", sec1)},
	} {
		bundle, err := pki.ReadBundle("c.pem", []byte(files[0]), "k.pem", []byte(files[1]))
		require.NoError(t, err, name)
		assert.Equal(t, []string{leaf + issuer, key}, []string{string(bundle.Chain), string(bundle.Key)}, name)
		assert.Equal(t, []string{"shop.example.com"}, bundle.Names())
	}

	legacy := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Headers: map[string]string{"Proc-Type": "4,ENCRYPTED"}, Bytes: sec1})
	for _, c := range []struct{ chain, key, want string }{
		{leaf, block("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(other)), "k.pem: the key does not match any certificate in c.pem"},
		{leaf, block("ENCRYPTED PRIVATE KEY", site.Key), "k.pem: the key is encrypted"},
		{leaf, string(legacy), "k.pem: the key is encrypted"},
		{leaf, string(site.Key), "k.pem: it is DER"},
		{leaf, string(sec1), "k.pem: it is DER"},
		{leaf, leaf, "k.pem: it holds no private key"},
		{leaf, key + key, "k.pem: it holds 2 private keys"},
		{leaf, block("PRIVATE KEY", []byte("junk")), "k.pem: the key is damaged"},
		{string(site.Cert), key, "c.pem: it is DER"},
		{"0 junk", key, "c.pem: it is not PEM"},
		{"\n", key, "c.pem: it is empty"},
		{"\xff\xfe-\x00", key, "c.pem: it is UTF-16"},
		{key, leaf, "c.pem: it holds no certificate"},
		{leaf + issuer[:200], key, "c.pem: PEM block 2 is damaged"},
		{leaf + block("CERTIFICATE", []byte("junk")), key, "c.pem: certificate 2 cannot be read"},
	} {
		_, err := pki.ReadBundle("c.pem", []byte(c.chain), "k.pem", []byte(c.key))
		assert.ErrorContains(t, err, c.want)
	}
}
