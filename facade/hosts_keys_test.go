package facade_test

import (
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

// newcomer is a machine with a key of its own.
type newcomer struct {
	m *master
	pki.Applicant
	request rpc.HostJoin
}

func (m *master) newcomer(name string) newcomer {
	key, err := pki.NewPrivateKey()
	require.NoError(m.t, err)
	request, err := key.Request()
	require.NoError(m.t, err)
	applicant, err := pki.ReadRequest(request)
	require.NoError(m.t, err)
	return newcomer{m, applicant, rpc.HostJoin{CertRequest: request, Name: name, Address: name + ":4979"}}
}

func (n newcomer) join(text string) (*rpc.HostWelcome, error) {
	token, err := pki.ParseToken(text)
	require.NoError(n.m.t, err)
	n.request.Secret = token.Secret
	return n.m.Members.JoinHost(n.m.ctx, n.request)
}

func (n newcomer) register(file api.HostKeyFile) (*rpc.HostWelcome, error) {
	parsed, err := pki.ParseKeyFile([]byte(file.Content))
	require.NoError(n.m.t, err)
	return n.join(parsed.Token)
}

func (m *master) keyFile(file api.HostKeyFile, err error) api.HostKeyFile {
	m.t.Helper()
	require.NoError(m.t, err)
	return file
}

func TestAKeyFileAdmitsOneMachineAsItsHost(t *testing.T) {
	m := newMaster(t)
	request := api.NewHost{Address: "10.0.0.5:4979", RAMLimit: "50%", NATAddress: "192.0.2.1:5000"}
	lost := m.keyFile(m.Hosts.Add(m.ctx, request))
	file := m.keyFile(m.Hosts.Add(m.ctx, request))
	assert.Equal(t, lost.HostID, file.HostID)
	assert.WithinDuration(t, time.Now().Add(24*time.Hour), file.Expires, time.Hour)
	assert.Empty(t, m.ok(m.Hosts.Change(m.ctx, file.HostID, api.HostChange{RAMLimit: new("20G")})).Warnings)

	first, second := m.newcomer("first"), m.newcomer("second")
	m.refused(domain.Unauthenticated, "revoked")(first.register(lost))
	for range 2 { // as after a lost reply
		welcome, err := first.register(file)
		require.NoError(t, err)
		assert.Equal(t, []string{file.HostID, request.NATAddress}, []string{welcome.HostID, welcome.NATAddress})
	}
	m.refused(domain.Unauthenticated, "used already, by first")(second.register(file))

	hosts, err := m.Hosts.List(m.ctx)
	require.NoError(t, err)
	require.Len(t, hosts, 1)
	assert.Equal(t, []string{"first", "20G", request.NATAddress}, []string{hosts[0].Name, hosts[0].RAMLimit, hosts[0].Address})
	tokens, err := m.Hosts.Tokens(m.ctx)
	require.NoError(t, err)
	assert.Empty(t, tokens)

	again := m.keyFile(m.Hosts.Add(m.ctx, request))
	assert.True(t, again.Joined)
	assert.Equal(t, string(pki.KeyFile{HostID: file.HostID}.Encode()), again.Content, "adding it again gives nobody its place")
}

func TestAKeyFileEndsWithItsHostOrItsTime(t *testing.T) {
	m := newMaster(t)
	removed := m.keyFile(m.Hosts.Add(m.ctx, api.NewHost{Address: "a:4979"}))
	m.ok(m.Hosts.Abandon(m.ctx, removed.HostID))
	m.refused(domain.Unauthenticated, "was removed")(m.newcomer("a").register(removed))
	m.refused(domain.Conflict, "being removed")(m.Hosts.ResetKey(m.ctx, removed.HostID, api.KeyReset{}))

	late, token := m.keyFile(m.Hosts.Add(m.ctx, api.NewHost{Address: "b:4979"})), pki.NewToken(m.cluster.CA.Cert, []string{"m1:4979"})
	require.NoError(t, m.store.Update(m.ctx, func(tx *dao.Tx) error {
		tx.AddToken(pki.SecretID(token.Secret), dao.JoinToken{PoolID: domain.DefaultPool, HostID: late.HostID, Expires: time.Now().Add(-time.Second)})
		return nil
	}))
	m.refused(domain.Unauthenticated, "expired")(m.newcomer("b").join(token.String()))
}

func TestAResetReplacesAHostsKey(t *testing.T) {
	m := newMaster(t)
	old, next := m.newcomer("old"), m.newcomer("next")
	welcome, err := old.register(m.keyFile(m.Hosts.Add(m.ctx, api.NewHost{Address: "old:4979"})))
	require.NoError(t, err)
	id, file := welcome.HostID, m.keyFile(m.Hosts.ResetKey(m.ctx, "old", api.KeyReset{}))
	require.NoError(t, m.Members.CheckKey(m.ctx, id, old.Applicant), "the file alone ends nothing")

	session, err := dao.ConnectHost(m.ctx, m.tree, id, welcome.Password)
	require.NoError(t, err)
	require.NoError(t, session.Announce(m.ctx, &domain.Report{Name: "old", Address: "old:4979"}))
	m.refused(domain.Conflict, "stop its daemon")(next.register(file))
	session.Close()

	_, err = next.register(file)
	require.NoError(t, err)
	require.NoError(t, m.Members.CheckKey(m.ctx, id, next.Applicant))
	m.refused(domain.Unauthenticated, "another key")(nil, m.Members.CheckKey(m.ctx, id, old.Applicant))
	m.refused(domain.NotFound, "with that key")(m.Members.Renew(m.ctx, id, old.Applicant))
	key, err := m.Hosts.Key(m.ctx, "old")
	require.NoError(t, err)
	block, _ := pem.Decode([]byte(key.PublicKey))
	assert.Equal(t, next.PublicKey, block.Bytes)
}

func TestAForgottenHostKeepsItsIDOnlyByItsOwnCertificate(t *testing.T) {
	m := newMaster(t)
	token, err := m.Hosts.Token(m.ctx, api.TokenRequest{})
	require.NoError(t, err)
	own, other := m.newcomer("own"), m.newcomer("other")
	own.request.FormerCert, err = m.cluster.CA.Issue(own.Applicant, rpc.HostName("0123456789ab"))
	require.NoError(t, err)
	other.request.FormerCert = own.request.FormerCert
	for n, want := range map[*newcomer]string{&own: "0123456789ab", &other: other.KeyHash[:12]} {
		welcome, err := n.join(token.Token)
		require.NoError(t, err)
		assert.Equal(t, want, welcome.HostID)
	}
}

func TestABadHostIsNotAdded(t *testing.T) {
	m := newMaster(t)
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "blue"}))
	m.keyFile(m.Hosts.Add(m.ctx, api.NewHost{Address: "a:4979", PoolID: "blue"}))
	for cause, request := range map[string]api.NewHost{
		`not "b"`:                     {Address: "b"},
		`not "-oProxyCommand:22"`:     {Address: "-oProxyCommand:22"},
		`not "0.0.0.0:4979"`:          {Address: "0.0.0.0:4979"},
		"the NAT address must be":     {Address: "b:4979", NATAddress: "c:99999"},
		"memory limit":                {Address: "b:4979", RAMLimit: "plenty"},
		"between a second and a year": {Address: "b:4979", TTLSeconds: -1},
		`pool "red" not found`:        {Address: "b:4979", PoolID: "red"},
		"of pool blue already":        {Address: "A:4979"},
	} {
		_, err := m.Hosts.Add(m.ctx, request)
		assert.ErrorContains(t, err, cause)
	}
	limited := facade.As(m.ctx, domain.Caller{Rights: domain.Rights{Role: domain.RoleAdmin, Pools: []string{domain.DefaultPool}}})
	m.refused(domain.NotFound, "not found")(m.Hosts.Add(limited, api.NewHost{Address: "b:4979", PoolID: "blue"}))
	m.refused(domain.NotFound, "not found")(m.Hosts.ResetKey(limited, "a", api.KeyReset{}))
	m.sync()
	assert.Len(t, m.store.Hosts(), 1)
}
