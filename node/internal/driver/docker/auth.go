package docker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/registry"
)

const (
	hubDomain = "docker.io"
	// hubAddress is the name under which `docker login` files the credentials of hubDomain.
	hubAddress    = "https://index.docker.io/v1/"
	helperTimeout = 30 * time.Second
)

// configDir is where the docker command keeps its settings.
func configDir() string {
	if dir := os.Getenv("DOCKER_CONFIG"); dir != "" {
		return dir
	}
	home := os.Getenv("HOME")
	if account, err := user.Current(); home == "" && err == nil {
		home = account.HomeDir // systemd sets no HOME for root
	}
	return filepath.Join(home, ".docker")
}

type dockerConfig struct {
	Auths       map[string]registry.AuthConfig
	CredsStore  string
	CredHelpers map[string]string
}

// registryAuth returns the encoded credentials for a registry, or "" if there are none.
// The file is read for each pull, so a `docker login` takes effect without a restart.
func registryAuth(ctx context.Context, dir, host string) (string, error) {
	path := filepath.Join(dir, "config.json")
	data, err := os.ReadFile(path)
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return "", nil
	}
	var config dockerConfig
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	var auth registry.AuthConfig
	if err == nil {
		auth, err = config.lookUp(ctx, host)
	}
	if err != nil {
		return "", fmt.Errorf("read credentials from %s: %w", path, err)
	}
	if auth == (registry.AuthConfig{}) {
		return "", nil
	}
	auth.ServerAddress = loginAddress(host)
	return registry.EncodeAuthConfig(auth)
}

func (c *dockerConfig) lookUp(ctx context.Context, host string) (registry.AuthConfig, error) {
	if helper := cmp.Or(entryFor(c.CredHelpers, host), c.CredsStore); helper != "" {
		auth, err := askHelper(ctx, helper, loginAddress(host))
		if err != nil || auth != (registry.AuthConfig{}) {
			return auth, err
		}
	}
	auth := entryFor(c.Auths, host)
	if auth.Auth != "" {
		pair, err := base64.StdEncoding.DecodeString(auth.Auth)
		name, password, found := strings.Cut(string(pair), ":")
		if err != nil || !found {
			return registry.AuthConfig{}, fmt.Errorf("the auth of %s is not user:password in base64", host)
		}
		auth.Username, auth.Password, auth.Auth = name, password, ""
	}
	return auth, nil
}

func loginAddress(host string) string {
	if host == hubDomain {
		return hubAddress
	}
	return host
}

// entryFor finds a registry's entry, whose key may be a host or a URL.
func entryFor[T any](entries map[string]T, host string) (entry T) {
	if exact, ok := entries[loginAddress(host)]; ok {
		return exact
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		keyHost, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
		if keyHost == host || host == hubDomain && keyHost == "index."+hubDomain {
			return entries[key]
		}
	}
	return entry
}

// askHelper speaks the protocol of Docker's credential helpers.
func askHelper(ctx context.Context, helper, address string) (registry.AuthConfig, error) {
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	program := "docker-credential-" + helper
	cmd := exec.CommandContext(ctx, program, "get")
	cmd.Stdin = strings.NewReader(address)
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if err != nil && bytes.Contains(output, []byte("credentials not found")) {
		return registry.AuthConfig{}, nil
	}
	// The output stays out of errors, since it may hold the secret.
	if err != nil {
		return registry.AuthConfig{}, fmt.Errorf("%s failed: %w", program, err)
	}
	var reply struct{ Username, Secret string }
	if json.Unmarshal(output, &reply) != nil {
		return registry.AuthConfig{}, fmt.Errorf("%s did not answer in JSON", program)
	}
	if reply.Username == "<token>" {
		return registry.AuthConfig{IdentityToken: reply.Secret}, nil
	}
	return registry.AuthConfig{Username: reply.Username, Password: reply.Secret}, nil
}
