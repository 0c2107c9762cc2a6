// Package conf has the program's settings: their table, the files that hold them, and those that tell the CLI where its cluster is.
package conf

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"serviced/internal/diskfile"
)

// The keys of a client's file, which are also the names of its environment variables.
const (
	KeyEndpoint = "SERVICED_ENDPOINT"
	KeyCA       = "SERVICED_CA"
	KeyToken    = "SERVICED_TOKEN"
)

// AdminFile is the name of the client's file in a master's data directory.
const AdminFile = "admin.conf"

const (
	systemDataDir = "/var/lib/serviced"
	pemMarker     = "-----BEGIN "
)

// Client is what it takes to reach a cluster.
type Client struct {
	Endpoints []string // host:port of each master
	CA        []byte   // PEM
	Token     string
}

// Write replaces the file at path in one step. Only its owner may read it.
func Write(path string, c Client) error {
	var out bytes.Buffer
	out.WriteString("# Whoever can read this file has its token's rights in the cluster. Use it with: serviced --config-file FILE status\n")
	for _, entry := range [][2]string{
		{KeyEndpoint, strings.Join(c.Endpoints, ",")},
		{KeyCA, base64.StdEncoding.EncodeToString(c.CA)},
		{KeyToken, c.Token},
	} {
		if strings.ContainsAny(entry[1], "'\r\n") {
			return fmt.Errorf("write %s: %s may not hold a quote or a line break", path, entry[0])
		}
		fmt.Fprintf(&out, "%s=%s\n", entry[0], quote(entry[1]))
	}
	return diskfile.Write(path, out.Bytes(), 0o600)
}

// quote keeps a value intact both for Read and for a shell that sources the file.
func quote(value string) string {
	if strings.ContainsAny(value, " \t#\"$`\\[]()<>|&;*?~") {
		return "'" + value + "'"
	}
	return value
}

// Read reads a client's file. Keys that it lacks are left empty, and keys of others are ignored.
func Read(path string) (Client, error) {
	settings := &Settings{Path: path, env: os.LookupEnv}
	var err error
	if settings.file, err = readValues(path, settings.env); err != nil {
		return Client{}, err
	}
	return settings.Client()
}

// From reads the three keys from any source, such as os.Getenv.
func From(get func(key string) string) (Client, error) {
	ca, err := decodeCA(strings.TrimSpace(get(KeyCA)))
	if err != nil {
		return Client{}, err
	}
	return Client{Endpoints: SplitList(get(KeyEndpoint)), CA: ca, Token: strings.TrimSpace(get(KeyToken))}, nil
}

func decodeCA(value string) ([]byte, error) {
	if value == "" {
		return nil, nil
	}
	if strings.Contains(value, pemMarker) {
		return []byte(value), nil
	}
	pem, err := base64.StdEncoding.DecodeString(value)
	if err != nil || !bytes.Contains(pem, []byte(pemMarker)) {
		return nil, fmt.Errorf("%s is neither a PEM certificate nor one in base64: copy it whole from a master's %s", KeyCA, AdminFile)
	}
	return pem, nil
}

// SplitList splits a comma-separated list, leaving out blanks.
func SplitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Or fills in what c lacks from other.
func (c Client) Or(other Client) Client {
	if len(c.Endpoints) == 0 {
		c.Endpoints = other.Endpoints
	}
	if len(c.CA) == 0 {
		c.CA = other.CA
	}
	if c.Token == "" {
		c.Token = other.Token
	}
	return c
}

// Missing names the keys that have no value.
func (c Client) Missing() []string {
	var keys []string
	if len(c.Endpoints) == 0 {
		keys = append(keys, KeyEndpoint)
	}
	if len(c.CA) == 0 {
		keys = append(keys, KeyCA)
	}
	if c.Token == "" {
		keys = append(keys, KeyToken)
	}
	return keys
}

// DefaultDataDir is where this user's daemons keep their data unless told otherwise.
func DefaultDataDir() string {
	if os.Geteuid() == 0 {
		return systemDataDir
	}
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "serviced")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return systemDataDir
	}
	return filepath.Join(home, ".local", "share", "serviced")
}

// LoginFile is where `serviced login` keeps this user's session. It is empty for a user with no home.
func LoginFile() string {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(home, ".config")
	}
	return filepath.Join(dir, "serviced", "login.conf")
}

// DefaultFiles lists where the CLI looks for a client's file when it is given none, in order.
func DefaultFiles() []string {
	dir := DefaultDataDir()
	paths := []string{filepath.Join(dir, AdminFile), filepath.Join(dir, "dev", AdminFile)}
	if login := LoginFile(); login != "" {
		paths = slices.Insert(paths, 0, login)
	}
	if dir != systemDataDir {
		paths = append(paths, filepath.Join(systemDataDir, AdminFile))
	}
	return paths
}
