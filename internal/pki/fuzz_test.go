package pki_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"hash/crc32"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/internal/pki"
)

// FuzzToken reads the input as a token, and as the body of one whose checksum is right.
func FuzzToken(f *testing.F) {
	token := pki.NewToken([]byte("ca"), []string{"one:4979", "[::1]:4979"}).String()
	f.Add(token[:40] + "\r\n  " + token[40:])
	f.Add(token[:len(token)-1])
	f.Add(strings.Repeat("k", 48))
	f.Fuzz(func(t *testing.T, text string) {
		summed := binary.BigEndian.AppendUint32([]byte(text), crc32.ChecksumIEEE([]byte(text)))
		for _, given := range []string{text, "serviced1-" + base64.RawURLEncoding.EncodeToString(summed)} {
			parsed, err := pki.ParseToken(given)
			if err != nil {
				require.ErrorContains(t, err, "serviced host token")
				continue
			}
			require.Len(t, parsed.Secret, 16)
			require.NotEmpty(t, parsed.Masters)
			again, err := pki.ParseToken(parsed.String())
			require.NoError(t, err)
			require.Equal(t, parsed, again)
		}
	})
}

func FuzzRecoveryKey(f *testing.F) {
	word := pki.FormatRecoveryKey(bytes.Repeat([]byte{0xab}, 32))
	f.Add("# keep this safe\r\n" + word + "\r\n")
	f.Add(word[:len(word)-2])
	_, refusal := pki.ParseRecoveryKey("")
	f.Fuzz(func(t *testing.T, text string) {
		key, err := pki.ParseRecoveryKey(text)
		if err != nil {
			require.EqualError(t, err, refusal.Error(), "the error tells nothing of the text")
			return
		}
		require.NoError(t, key.Validate())
		require.Contains(t, strings.ToLower(text), strings.ToLower(pki.FormatRecoveryKey(key)))
	})
}

// FuzzSealed checks that a key opens, and vouches for, only what it made.
func FuzzSealed(f *testing.F) {
	key, other := pki.Key(bytes.Repeat([]byte{1}, 32)), pki.Key(bytes.Repeat([]byte{2}, 32))
	f.Add(key.Seal([]byte("plain")))
	f.Add([]byte(key.NewSecret()))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, data []byte) {
		if plain, err := key.Open(data); err == nil {
			require.Equal(t, data, key.Seal(plain))
		}
		_, err := other.Open(data)
		require.Error(t, err)
		require.False(t, other.Issued(string(data)))
		plain, err := key.Open(key.Seal(data))
		require.NoError(t, err)
		require.Equal(t, string(data), string(plain))
	})
}

// FuzzPasswordHash checks that a hash out of a backup can neither crash a master nor keep it busy.
func FuzzPasswordHash(f *testing.F) {
	digest := strings.Repeat("A", 43)
	for _, settings := range []string{"m=8,t=1,p=1", "m=0,t=1,p=255", "m=999999,t=1,p=1", "m=8,t=0,p=0"} {
		f.Add("$argon2id$v=19$" + settings + "$c2FsdA$" + digest)
	}
	f.Fuzz(func(t *testing.T, text string) {
		hash := pki.PasswordHash(text)
		if hash.Validate() != nil {
			return
		}
		var kib, passes int
		_, err := fmt.Sscanf(text, "$argon2id$v=19$m=%d,t=%d", &kib, &passes)
		require.NoError(t, err)
		require.LessOrEqual(t, kib*passes, 2<<20)
		if kib <= 256 {
			require.False(t, hash.Matches("guess"))
		}
	})
}

func FuzzBundle(f *testing.F) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	model := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"shop.example"}}
	cert, err := x509.CreateCertificate(nil, model, model, key.Public(), key)
	require.NoError(f, err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(f, err)
	certPEM, keyPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	f.Add(certPEM, keyPEM)
	f.Add(append(bytes.TrimSpace(keyPEM), certPEM...), der)
	f.Fuzz(func(t *testing.T, chain, key []byte) {
		bundle, err := pki.ReadBundle("chain.pem", chain, "key.pem", key)
		if err != nil {
			require.Regexp(t, `^(chain|key)\.pem: `, err.Error())
			return
		}
		_, err = tls.X509KeyPair(bundle.Chain, bundle.Key)
		require.NoError(t, err)
		require.NotContains(t, string(bundle.Chain), "PRIVATE KEY")
		again, err := pki.ReadBundle("chain.pem", bundle.Chain, "key.pem", bundle.Key)
		require.NoError(t, err)
		require.Equal(t, bundle, again)
	})
}

func FuzzKeyFile(f *testing.F) {
	whole := pki.KeyFile{HostID: "0123456789ab", Token: pki.NewToken([]byte("ca"), []string{"one:4979"}).String()}.Encode()
	f.Add(whole)
	f.Add(whole[:len(whole)/2])
	f.Add([]byte(`{"Format":1,"HostID":"a","Expires":"2030-01-01T00:00:00Z"}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		file, err := pki.ParseKeyFile(content)
		if err != nil {
			return
		}
		require.NotEmpty(t, file.HostID)
		if file.Token != "" {
			_, err = pki.ParseToken(file.Token)
			require.NoError(t, err)
		}
	})
}
