package ensemble

import (
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func example(t testing.TB) Ensemble {
	members, err := ParseMembers([]string{"192.0.2.1", "192.0.2.2", "2001:db8::3"})
	require.NoError(t, err)
	return New(members, time.Now())
}

func TestOnlyThreeOrFiveReachableAddressesMakeAnEnsemble(t *testing.T) {
	for list, complaint := range map[string]string{
		"192.0.2.1 192.0.2.2":                 "three or five members, not 2",
		"192.0.2.1 192.0.2.2 zk3":             `"zk3" is not an IP address`,
		"192.0.2.1 192.0.2.2 127.0.1.1":       `"127.0.1.1" is not an IP address at which`,
		"192.0.2.1 192.0.2.2 ::ffff:c000:201": "192.0.2.1 is given twice",
	} {
		_, err := ParseMembers(strings.Fields(list))
		assert.ErrorContains(t, err, complaint)
	}
}

func TestATokenSurvivesWrappingButNotCutting(t *testing.T) {
	e := example(t)
	token := e.Token()
	read, err := ParseToken(token[:40] + "\n " + token[40:])
	require.NoError(t, err)
	assert.Equal(t, e, read)
	_, err = ParseToken(token[:len(token)-4])
	assert.ErrorContains(t, err, "cut short")
}

func TestMembersDeriveTheSameAuthorityAndTheirOwnKeys(t *testing.T) {
	e := example(t)
	derive := func(e Ensemble, i int) credentials {
		made, err := e.credentials(e.Members[i])
		require.NoError(t, err)
		return made
	}
	first, third, renewed := derive(e, 0), derive(e, 2), derive(e.Renewed(time.Now()), 0)
	assert.Equal(t, credentials{first.ca, third.member, first.client}, third)
	assert.Equal(t, first.ca, renewed.ca)

	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(first.ca)))
	keys := map[string]bool{}
	proves := func(pem, address string) error {
		pair, err := tls.X509KeyPair([]byte(pem), []byte(pem))
		require.NoError(t, err)
		keys[string(pair.Leaf.RawSubjectPublicKeyInfo)] = true
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: address})
		return err
	}
	assert.NoError(t, proves(first.member, "192.0.2.1"))
	assert.NoError(t, proves(renewed.member, "192.0.2.1"))
	assert.NoError(t, proves(third.member, "2001:db8::3"))
	assert.Error(t, proves(first.client, "192.0.2.1"))
	assert.Error(t, proves(derive(example(t), 0).member, "192.0.2.1"), "that has another secret")
	assert.Len(t, keys, 5)
}

func TestWhatAPlanOverwrites(t *testing.T) {
	e := example(t)
	blank := func() *Machine {
		return &Machine{addresses: e.Members[1:2], chosen: packageDir, settingsFile: "settings", files: map[string]string{}}
	}
	first, err := blank().plan(e, false)
	require.NoError(t, err)
	assert.Equal(t, "2\n", first.write["myid"].text)
	assert.Contains(t, first.write["zoo.cfg"].text, "\nserver.3=[2001:db8::3]:2888:3888\n")
	member := func() *Machine {
		m := blank()
		m.record, m.chosen, m.holdsData, m.settingsText, m.settings = first.record, ConfigDir, true, first.settings, e.settings()
		for name, f := range first.write {
			m.files[name] = f.text
		}
		return m
	}
	moved, err := e.Replacing(e.Members[0], netip.MustParseAddr("192.0.2.9"), time.Now())
	require.NoError(t, err)
	edit := func(m *Machine) { m.files["zoo.cfg"] += "tickTime=400\n" }

	for name, c := range map[string]struct {
		machine func() *Machine
		change  func(*Machine)
		wanted  Ensemble
		refusal string
		final   bool // force does not help
		idle    bool
	}{
		"a repeat":                  {machine: member, wanted: e, idle: true},
		"a repeat after an edit":    {machine: member, change: edit, wanted: e, idle: true},
		"a run that was cut short":  {machine: member, change: func(m *Machine) { m.record.Checksums = nil }, wanted: e},
		"a renewal after an edit":   {machine: member, change: edit, wanted: e.Renewed(time.Now())},
		"a new member":              {machine: member, wanted: moved},
		"a new member over an edit": {machine: member, change: edit, wanted: moved, refusal: "zoo.cfg has been edited"},
		"a new secret":              {machine: member, wanted: example(t), refusal: "has another secret"},
		"another ensemble":          {machine: member, wanted: New(moved.Members, time.Now()), refusal: "data of another", final: true},
		"a stranger":                {machine: blank, change: func(m *Machine) { m.addresses = nil }, wanted: e, refusal: "has 0 of the addresses", final: true},
		"another alternative":       {machine: blank, change: func(m *Machine) { m.chosen = "/etc/zookeeper/mine" }, wanted: e, refusal: "leads to /etc/zookeeper/mine"},
		"another setting": {
			machine: blank, change: func(m *Machine) { m.settings = map[string]string{"SERVICED_ZK": "old"} }, wanted: e, refusal: "sets SERVICED_ZK to old",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := c.machine()
			if c.change != nil {
				c.change(m)
			}
			p, err := m.plan(c.wanted, false)
			if c.refusal == "" {
				require.NoError(t, err)
				assert.Equal(t, !c.idle, p.changed)
				assert.Empty(t, p.setAside)
				return
			}
			assert.ErrorContains(t, err, c.refusal)
			_, err = m.plan(c.wanted, true)
			assert.Equal(t, c.final, err != nil, "by force: %v", err)
		})
	}
}

func TestOtherSettingsStayAsTheyAre(t *testing.T) {
	now, wanted := map[string]string{"A": "1", "AB": "2", "C": "3"}, map[string]string{"A": "new", "C": "", "D": "4"}
	assert.Equal(t, "# A=default\nAB=2\nA=new\nD=4\n", withSettings("# A=default\n export A = 1\nC=3\nAB=2", now, wanted))
}
