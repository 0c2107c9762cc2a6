package edge

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/route"
)

// echoAtEnd answers only after a half-close.
func echoAtEnd(w *wire) {
	all, _ := io.ReadAll(w.in)
	w.say(string(all))
}

func (r *rig) dialTLS(address, name string) (*wire, *tls.Conn) {
	r.t.Helper()
	conn := tls.Client(r.dial(address).Conn, &tls.Config{ServerName: name, InsecureSkipVerify: true})
	require.NoError(r.t, conn.Handshake())
	return wireOf(r.t, conn), conn
}

func TestEveryKindOfPublicPort(t *testing.T) {
	r := newRig(t)
	echo, web := r.rawApp(echoAtEnd), r.app("web", nil).Backend
	port := func(i int) string { return fmt.Sprint(":", r.spare[i]) }
	tcp := ported("tcp", domain.PublicPort{PortAddr: port(0), ProxyProtocol: true}, echo)
	r.Update(tableOf(tcp,
		ported("tls", domain.PublicPort{PortAddr: port(1), UseTLS: true}, echo),
		ported("http", domain.PublicPort{PortAddr: port(2), Protocol: "http"}, web),
		ported("https", domain.PublicPort{PortAddr: port(3), Protocol: "https"}, web)))
	require.Empty(t, r.Problems())
	_, err := net.Dial("tcp", r.plain())
	require.Error(t, err, "with no virtual host, their port is left alone")

	plain := r.dial(r.at(r.spare[0])).say("one")
	w, secure := r.dialTLS(r.at(r.spare[1]), "")
	w.say("two")
	require.NoError(t, secure.CloseWrite())
	assert.Equal(t, "two", w.rest())
	assert.Equal(t, "web", r.dial(r.at(r.spare[2])).get("any").body)
	w, _ = r.dialTLS(r.at(r.spare[3]), "")
	assert.Equal(t, "web", w.get("any").body)

	r.Update(tableOf(tcp))
	_, err = net.Dial("tcp", r.at(r.spare[2]))
	require.Error(t, err)
	assert.Empty(t, w.rest(), "a withdrawn port's idle connection is closed")
	require.NoError(t, plain.Conn.(*net.TCPConn).CloseWrite())
	from := addressOf(plain.LocalAddr())
	assert.Equal(t, fmt.Sprintf("PROXY TCP4 %s %s %d %d\r\none", from.Addr(), r.ip, from.Port(), r.spare[0]), plain.rest())
}

func TestAPublicPortIsTheFallbackOfTheVirtualHosts(t *testing.T) {
	r := newRig(t)
	other := ported("other", domain.PublicPort{PortAddr: fmt.Sprint(":", r.cfg.HTTPPort), Protocol: "http"}, r.app("other", nil).Backend)
	r.Update(tableOf(other))
	w := r.dial(r.plain())
	assert.Equal(t, "other", w.get("shop").body)
	r.Update(tableOf(other, named("shop", r.app("shop", nil).Backend)))
	assert.Empty(t, r.Problems())
	assert.Equal(t, "shop other", w.get("shop").body+" "+w.get("any").body)
}

func TestATakenPortIsNamedAndTriedAgain(t *testing.T) {
	r := newRig(t)
	squatter, err := net.Listen("tcp", r.plain())
	require.NoError(t, err)
	r.shop(r.app("a", nil).Backend)
	assert.Equal(t, []string{"cannot listen on " + r.plain() + " for virtual host shop of app/shop: another program has the port"}, r.Problems())
	require.NoError(t, squatter.Close())
	eventually(t, "both changes are told", func() bool { return r.changes.Load() == 2 })
	assert.Empty(t, r.Problems())
	assert.Equal(t, "a", r.dial(r.plain()).get("shop").body)
}

func TestPlansNameWhatTheyCannotServe(t *testing.T) {
	twin := named("shop")
	twin.ID, twin.Path = "twin", "other/shop"
	table := tableOf(
		ported("tcp", domain.PublicPort{PortAddr: ":80"}), ported("plain", domain.PublicPort{PortAddr: ":443", Protocol: "http"}),
		named("shop"), twin, ported("vip", domain.PublicPort{PortAddr: "192.0.2.9:80", Protocol: "http"}),
		ported("a", domain.PublicPort{PortAddr: "192.0.2.1:5"}), ported("b", domain.PublicPort{PortAddr: "192.0.2.2:5"}),
		ported("all", domain.PublicPort{PortAddr: "0.0.0.0:5"}), ported("name", domain.PublicPort{PortAddr: "db:6"}),
	)
	var ts targets
	ts.update(table)
	p := makePlan(Config{HTTPPort: 80, HTTPSPort: 443}, table, ts.byExport)
	assert.Equal(t, "[:80 :443 192.0.2.1:5 192.0.2.2:5]", fmt.Sprint(p.order))
	assert.Equal(t, []string{
		"virtual host shop of other/shop is taken by app/shop",
		"cannot listen on :80 for public port :80 of app/tcp: it is taken by virtual host shop of app/shop",
		"cannot listen on :443 for public port :443 of app/plain: it is taken by virtual host shop of app/shop",
		"cannot listen on :5 for public port 0.0.0.0:5 of app/all: it is taken by public port 192.0.2.1:5 of app/a",
		`public port db:6 of app/name: "db" is not an IP address`,
	}, p.problems)
	assert.Equal(t, "app/vip", p.sites[p.order[0]].find("any", netip.MustParseAddr("192.0.2.9")).target.name())
	assert.Nil(t, p.sites[p.order[0]].find("any", netip.MustParseAddr("192.0.2.1")).target)

	onLoopback := makePlan(Config{BindIP: "127.0.0.1", HTTPPort: 80}, table, ts.byExport)
	assert.Equal(t, "[127.0.0.1:80 127.0.0.1:443 127.0.0.1:5]", fmt.Sprint(onLoopback.order))
}

func TestCertificatesFollowTheNameAndTheTable(t *testing.T) {
	r := newRig(t)
	certificate := func(days int, names ...string) domain.Certificate {
		both, err := selfSign(time.Now().AddDate(-1, 0, 0), time.Now().AddDate(0, 0, days), names...)
		require.NoError(t, err)
		return domain.Certificate{Name: names[0], Chain: both, Key: both}
	}
	shown := func(name string) string {
		_, conn := r.dialTLS(r.secure(), name)
		return conn.ConnectionState().PeerCertificates[0].DNSNames[0]
	}
	r.shop()
	assert.Equal(t, "localhost", shown("a.example.com"))

	table := tableOf(named("shop", route.Backend{}))
	table.Certificates = []domain.Certificate{
		certificate(9, "first"), certificate(-1, "old.example.com"), certificate(9, "*.example.com"), certificate(5, "a.example.com"), {Name: "torn"},
	}
	r.Update(table)
	for name, want := range map[string]string{
		"": "first", "A.example.com": "a.example.com", "b.example.com": "*.example.com", "old.example.com": "*.example.com", "a.b.example.com": "localhost",
	} {
		assert.Equal(t, want, shown(name), name)
	}
	require.Len(t, r.Problems(), 1)
	assert.Contains(t, r.Problems()[0], "certificate torn cannot be used")

	restarted := keyring{dir: r.cfg.Dir}
	assert.Empty(t, restarted.update(nil, time.Now()))
	assert.Equal(t, r.keyring.selfSigned.Load().Leaf.Raw, restarted.selfSigned.Load().Leaf.Raw)
	assert.Empty(t, restarted.update(nil, time.Now().Add(selfSignedLife)))
	assert.NotEqual(t, r.keyring.selfSigned.Load().Leaf.Raw, restarted.selfSigned.Load().Leaf.Raw)
	served, err := restarted.certificate(&tls.ClientHelloInfo{})
	require.NoError(t, err)
	assert.True(t, lasts(served, time.Now()), "one that is out of date is replaced at a handshake, with no update")
}
