package pki_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/pki"
)

func TestPasswordHashes(t *testing.T) {
	t.Parallel()
	hash := pki.HashPassword("caf\u00e9 au lait")
	require.NoError(t, hash.Validate())
	assert.NotEqual(t, hash, pki.HashPassword("caf\u00e9 au lait"), "each has its own salt")
	assert.True(t, hash.Matches("cafe\u0301 au lait"), "however the accent was typed")
	assert.False(t, hash.Matches("cafe au lait"))
	assert.False(t, pki.PasswordHash("").Matches(""))

	for old, damaged := range map[string]string{"argon2id": "argon2i", "t=2": "t=0", "p=1": "p=0", "m=19456": "m=4000000", "p=1$": "p=1$!", ",t": "$t"} {
		assert.Error(t, pki.PasswordHash(strings.Replace(string(hash), old, damaged, 1)).Validate(), damaged)
	}
}

func TestAKeyKnowsItsOwnSecrets(t *testing.T) {
	t.Parallel()
	key := pki.NewKey()
	own, foreign := key.NewSecret(), pki.NewKey().NewSecret()
	assert.NotEqual(t, own, key.NewSecret())
	assert.True(t, key.Issued(own))
	assert.True(t, pki.IsSecret(foreign))
	for _, other := range []string{foreign, "", "svd_", own[1:], own + "0", key.AdminToken()} {
		assert.False(t, key.Issued(other), other)
	}
}
