package pki_test

import (
	"crypto/x509"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/pki"
)

func TestSealing(t *testing.T) {
	key, plain := pki.NewKey(), []byte("a database password")
	sealed := key.Seal(plain)
	assert.NotContains(t, string(sealed), "password")
	assert.Equal(t, sealed, key.Seal(slices.Clone(plain)), "blobs are named by their sealed content")
	assert.NotEqual(t, sealed[:12], key.Seal([]byte("a database passworD"))[:12], "no nonce serves two texts")
	opened, err := key.Open(sealed)
	require.NoError(t, err)
	assert.Equal(t, plain, opened)

	_, err = pki.NewKey().Open(sealed)
	assert.ErrorContains(t, err, "another cluster key")
	for i := range sealed {
		damaged := slices.Clone(sealed)
		damaged[i] ^= 1
		for _, bad := range [][]byte{damaged, sealed[:i]} {
			_, err = key.Open(bad)
			assert.ErrorContains(t, err, "damaged", i)
		}
	}
}

// What a key derives is stored in coordinators and in clients' files, so it can never change.
func TestDerivedSecretsAreStableAndDistinct(t *testing.T) {
	key := pki.Key(strings.Repeat("k", 32))
	require.NoError(t, key.Validate())
	assert.Error(t, key[1:].Validate())
	assert.Equal(t, "925b8825bef66d559ef0652436c1e58d9523a80adef8af9003b3f440ac4e00ef", key.AdminToken())
	assert.Equal(t, "c2393662e3ed7de016aed7182a359d2c18fc8b51a0e032aae1c4f7b2b6c408f7", key.Password("master"))
	assert.NotEqual(t, key.Password("host-a"), key.Password("host-b"))
	assert.NotEqual(t, key.AdminToken(), pki.NewKey().AdminToken())
}

func TestTokens(t *testing.T) {
	token := pki.NewToken([]byte("our CA"), []string{"10.0.0.1:4979", "[fd00::1]:4979"})
	text := token.String()
	for _, pasted := range []string{text, " " + text + "\r\n", text[:5] + "\n" + text[5:60] + "\r\n   " + text[60:]} {
		parsed, err := pki.ParseToken(pasted)
		require.NoError(t, err)
		assert.Equal(t, token, parsed)
	}
	assert.True(t, token.Pins([]byte("our CA")))
	assert.False(t, token.Pins([]byte("another CA")))
	assert.NotEqual(t, pki.SecretID(token.Secret), pki.SecretID(pki.NewToken(nil, nil).Secret))

	for i := range len(text) - 1 { // the last character holds padding too
		for _, bad := range []string{text[:i], text[:i] + text[i+1:], text[:i] + string(text[i]^1) + text[i+1:]} {
			_, err := pki.ParseToken(bad)
			assert.ErrorContains(t, err, "serviced host token", bad)
		}
	}
}

func TestCertificates(t *testing.T) {
	now := time.Now()
	ca, err := pki.NewCA("c1", now)
	require.NoError(t, err)
	key, err := pki.NewPrivateKey()
	require.NoError(t, err)
	var applicants []pki.Applicant
	for range 2 {
		request, err := key.Request()
		require.NoError(t, err)
		applicant, err := pki.ReadRequest(request)
		require.NoError(t, err)
		applicants = append(applicants, applicant)
		request[len(request)-1] ^= 1
		_, err = pki.ReadRequest(request)
		require.Error(t, err, "the signature is checked")
	}
	assert.Equal(t, applicants[0].KeyHash, applicants[1].KeyHash)

	der, err := ca.Issue(applicants[0], "a.example", "10.0.0.1")
	require.NoError(t, err)
	creds, err := pki.LoadCredentials(ca.Cert, der, key)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	assert.False(t, cert.IsCA)
	verify := func(name string, at time.Time) error {
		_, err := cert.Verify(x509.VerifyOptions{Roots: creds.Roots, DNSName: name, CurrentTime: at})
		return err
	}
	assert.NoError(t, verify("a.example", now.Add(-24*time.Hour)), "a slow clock")
	assert.NoError(t, verify("10.0.0.1", now.AddDate(0, 0, 89)))
	assert.Error(t, verify("10.0.0.1", now.AddDate(0, 0, 91)))
	assert.Error(t, verify("b.example", now))

	_, err = pki.LoadCredentials(ca.Cert, der, key[1:])
	assert.ErrorContains(t, err, "private key")
}
