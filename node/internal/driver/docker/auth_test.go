package docker

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/docker/docker/api/types/registry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRegistryAuth(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "docker-credential-test"), []byte(`#!/bin/sh
read server
case "$1 $server" in
"get helped.example") echo '{"Username": "helper", "Secret": "s"}' ;;
"get token.example") echo '{"Username": "<token>", "Secret": "t"}' ;;
*) echo "credentials not found in native keychain"; exit 1 ;;
esac
`), 0o700))
	none, err := registryAuth(t.Context(), dir, "docker.io")
	require.NoError(t, err)
	assert.Empty(t, none)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte("\ufeff"+`{
		"auths": {
			"https://index.docker.io/v1/": {"auth": "aHViOnA="},
			"https://url.example:5000/v2/": {"username": "u", "password": "p"},
			"bad.example": {"auth": "!"}
		},
		"credsStore": "test",
		"credHelpers": {"missing.example": "missing"}
	}`), 0o600))
	for host, want := range map[string]registry.AuthConfig{
		"docker.io":        {Username: "hub", Password: "p", ServerAddress: hubAddress},
		"url.example:5000": {Username: "u", Password: "p", ServerAddress: "url.example:5000"},
		"helped.example":   {Username: "helper", Password: "s", ServerAddress: "helped.example"},
		"token.example":    {IdentityToken: "t", ServerAddress: "token.example"},
		"url.example":      {},
	} {
		encoded, err := registryAuth(t.Context(), dir, host)
		require.NoError(t, err, host)
		got, err := registry.DecodeAuthConfig(encoded)
		require.NoError(t, err)
		assert.Equal(t, want, *got, host)
	}
	_, err = registryAuth(t.Context(), dir, "bad.example")
	assert.ErrorContains(t, err, "config.json: the auth of bad.example")
	_, err = registryAuth(t.Context(), dir, "missing.example")
	assert.ErrorContains(t, err, "docker-credential-missing failed")
}

func TestOnePullServesAllAndOutlastsTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pulls
		begun, outcome, results := 0, make(chan error), make(chan error)
		pull := func(ctx context.Context, _ string) error {
			begun++
			select {
			case err := <-outcome:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		first, giveUp := context.WithCancel(t.Context())
		for _, ctx := range []context.Context{first, t.Context(), t.Context()} {
			go func() { results <- p.share(ctx, "redis", pull) }()
			synctest.Wait()
		}
		giveUp()
		assert.ErrorIs(t, <-results, context.Canceled)
		outcome <- errors.New("denied")
		assert.EqualError(t, <-results, "denied")
		assert.EqualError(t, <-results, "denied")
		assert.Equal(t, 1, begun)
		assert.Empty(t, p.running)
	})
}
