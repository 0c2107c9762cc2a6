package stacktest

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/cli/internal/conf"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
)

const usersPassword = "correct horse"

func (c *cluster) addUser(name string, flags ...string) {
	c.t.Helper()
	added := c.feed(usersPassword+"\n", append([]string{"user", "add", name, "--password-stdin"}, flags...)...)
	require.Zero(c.t, added.code, added.stderr)
}

// through is the same cluster, reached with another file.
func (c *cluster) through(config string) *cluster {
	return &cluster{t: c.t, config: config, log: c.log}
}

func TestAUserSignsInFromTheCommandLine(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.fails(2, "--password-stdin", "user", "add", "oncall")
	c.fails(2, "--pool is empty", "user", "add", "oncall", "--pool", "")
	c.addUser("oncall", "--role", "operator", "--pool", "default")
	assert.Regexp(t, `\noncall +operator +default `, c.ok("user", "list"))

	fingerprint := read[struct{ Fingerprint string }](c, "whoami").Fingerprint
	laptop, file := c.through(c.save("blank.conf", "")), filepath.Join(t.TempDir(), "new", "login.conf")
	login := func(password string, flags ...string) outcome {
		return laptop.feed(password, append([]string{"login", c.admin().Endpoints[0], "--user", "oncall", "--password-stdin", "--save", file}, flags...)...)
	}
	otherCA, err := pki.NewCA("other", time.Now())
	require.NoError(t, err)
	assert.Contains(t, login(usersPassword).stderr, "not known here. Its CA has the fingerprint\n  "+fingerprint)
	assert.Contains(t, login(usersPassword, "--fingerprint", pki.Fingerprint(otherCA.Cert)).stderr, "no password was sent")
	assert.Contains(t, login(usersPassword, "--ca", c.save("ca.pem", string(otherCA.PEM()))).stderr, "not trusted")
	assert.Contains(t, login("a guess", "--fingerprint", fingerprint).stderr, "the name or the password is wrong")
	assert.NoFileExists(t, file)
	require.Zero(t, login(usersPassword, "--fingerprint", fingerprint).code)
	require.Zero(t, login(usersPassword).code, "the CA is known from then on")
	saved, err := os.Stat(file)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, saved.Mode())

	oncall := c.through(file)
	assert.Equal(t, domain.Caller{User: "oncall", Rights: domain.Rights{Role: domain.RoleOperator, Pools: []string{"default"}}}, read[domain.Caller](oncall, "whoami"))
	assert.Equal(t, "oncall\n", oncall.feed(usersPassword+"\nbattery staple\n", "user", "passwd", "--password-stdin").stdout)
	script := c.client(oncall.ok("token", "create", "ci", "--role", "operator", "--ttl", "30d"))
	c.ok("user", "set", "oncall", "--role", "viewer", "--all-pools")
	me, err := script.Me(t.Context())
	require.NoError(t, err)
	assert.Equal(t, domain.Rights{Role: domain.RoleViewer, Pools: []string{"default"}}, me.Rights)
	oncall.ok("token", "revoke", "ci")

	session, err := conf.Read(file)
	require.NoError(t, err)
	oncall.ok("logout")
	assert.NoFileExists(t, file)
	_, err = c.client(session.Token).Me(t.Context())
	assert.Equal(t, domain.Unauthenticated, domain.KindOf(err))
	assert.Contains(t, c.run("logout").stderr, "no session to end")
	assert.FileExists(t, c.config)
	assert.NotContains(t, c.log.String(), "#code=")
}

func TestABackupCarriesUsersAndTokens(t *testing.T) {
	t.Parallel()
	old, c := startCluster(t), startCluster(t)
	secrets := map[string]string{"backups": old.ok("token", "create", "backups")}
	for _, name := range []string{"oncall", "namesake"} {
		old.addUser(name, "--role", "admin")
		session, err := old.client(old.admin().Token).Login(t.Context(), api.Login{Name: name, Password: usersPassword})
		require.NoError(t, err)
		issued, err := old.client(session.Token).CreateToken(t.Context(), api.NewToken{Name: "ci", Rights: session.Rights})
		require.NoError(t, err)
		secrets[name], secrets["session"] = issued.Secret, session.Token
	}
	file := old.backUp()
	c.addUser("namesake")
	c.ok("restore", file, "--no-credentials")
	assert.Len(t, read[[]api.User](c, "user", "list"), 1)
	assert.Contains(t, c.run("restore", file).stderr, "user namesake differs")
	c.ok("restore", file)

	for name, works := range map[string]bool{"backups": true, "oncall": true, "namesake": false, "session": false} {
		_, err := c.client(secrets[name]).Me(t.Context())
		assert.Equal(t, works, err == nil, "%s: %v", name, err)
	}
	_, err := c.client(c.admin().Token).Login(t.Context(), api.Login{Name: "oncall", Password: usersPassword})
	require.NoError(t, err)
}

func TestTheAPIShowsTheOperatorsCertificateForItsName(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	ca, err := pki.NewCA("operator", time.Now())
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(ca.PEM()))
	add := func(name string) {
		site, err := ca.NewCredentials(name)
		require.NoError(t, err)
		key, err := x509.MarshalPKCS8PrivateKey(site.Certificate().PrivateKey)
		require.NoError(t, err)
		var text strings.Builder
		require.NoError(t, pem.Encode(&text, &pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Certificate[0]}))
		require.NoError(t, pem.Encode(&text, &pem.Block{Type: "PRIVATE KEY", Bytes: key}))
		c.ok("cert", "add", "site", "--cert", c.save("site.pem", text.String()))
		c.ok("cert", "list") // so that the master has caught up
	}
	trusted := func(name string) bool {
		conn, err := tls.Dial("tcp", c.admin().Endpoints[0], &tls.Config{ServerName: name, RootCAs: roots, MinVersion: tls.VersionTLS12})
		return err == nil && conn.Close() == nil
	}
	add("*.example.test")
	assert.True(t, trusted("control.example.test"))
	assert.False(t, trusted("example.test"))
	add("example.test")
	assert.True(t, trusted("example.test"))
	add(api.MasterName)
	assert.False(t, trusted(api.MasterName), "the command line needs the cluster's own")
}
