//go:build e2e && linux

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/pki"
)

func (o *operator) shop(version string) keys {
	return o.peer("web", 3, version, keys{
		"VHosts":   []string{"shop.test"},
		"PortList": []keys{{"PortAddr": ":8001", "Protocol": "http", "Enabled": true}},
	}, keys{"HostPolicy": "PREFER_SEPARATE"})
}

func TestFieldFailure16UpdateAndDrainFailNoRequest(t *testing.T) {
	c := startCluster(t, 1)
	c.loadTools()
	c.addVirtualIP(virtualIP)
	c.apply(c.shop("v1"))
	holder := c.awaitHolder(virtualIP)
	var loads []func() map[string]int
	for _, address := range []string{virtualIP + ":80", c.lab.hosts[0].ip + ":80", c.lab.hosts[1].ip + ":8001"} {
		c.awaitPage(visit(c.network, address), "http://shop.test/", "v1")
		loads = append(loads, c.load(c.network, address, "http://shop.test"))
	}

	c.apply(c.shop("v2"))
	c.run("host", "drain", holder.name, "--wait")
	c.awaitHolder(virtualIP, holder)
	c.awaitPage(visit(c.network, virtualIP+":80"), "http://shop.test/", "v2")
	require.Empty(t, c.containers().on(holder.name))

	for _, stop := range loads {
		answers := stop()
		for _, want := range []string{"v1 2", "v2 0", "v2 1", "v2 2"} {
			assert.Contains(t, answers, want)
		}
	}
}

// certify gives the cluster a certificate for a name, and returns what a client must trust.
func (c *cluster) certify(name string) *x509.CertPool {
	ca, err := pki.NewCA("of the operator", time.Now())
	require.NoError(c.t, err)
	creds, err := ca.NewCredentials(name)
	require.NoError(c.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(creds.Certificate().PrivateKey)
	require.NoError(c.t, err)
	c.run("cert", "add", name,
		"--cert", c.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: creds.Certificate().Certificate[0]}))),
		"--key", c.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	return creds.Roots
}

func TestPublicEndpoints(t *testing.T) {
	c := startCluster(t, 1)
	c.loadTools()
	c.apply(c.shop("v1"))
	before, h1 := c.containers(), c.lab.hosts[0].ip
	plain := visit(c.network, h1+":80")
	c.awaitPage(plain, "http://shop.test/client", "for="+switchIP+" proto=http")
	_, err := plain.get("http://other.test/")
	require.ErrorContains(t, err, "404")

	socket, err := dialLine(c.network, h1+":80")
	require.NoError(t, err)
	defer socket.Close()
	said, err := socket.say("GET /echo HTTP/1.1\r\nHost: shop.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n")
	require.Contains(t, said, "101")
	for err == nil && said != "\r\n" {
		said, err = socket.ReadString('\n')
	}
	requireEcho := func() {
		t.Helper()
		said, err := socket.say("hello")
		require.NoError(t, err)
		require.Equal(t, "hello", said)
	}
	requireEcho()

	c.run("service", "public-endpoints", "port", "add", "web", "web", ":8002", "other", "true")
	c.run("service", "public-endpoints", "port", "add", "web", "web", ":8003", "other-tls", "true")
	c.awaitPage(visit(c.network, h1+":8002"), "http://any/", "v1")
	for range 2 { // the second replaces the first
		roots := c.certify("shop.test")
		for port, want := range map[string]string{":443": "proto=https", ":8003": "for= "} {
			secure := visit(c.network, h1+port)
			secure.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
			c.awaitPage(secure, "https://shop.test/client", want)
		}
	}
	requireEcho()
	assert.Equal(t, before, c.containers(), "none of that may restart anything")

	c.touch(before[0], "/tmp/sick")
	eventually(t, "the unhealthy instance gets no requests", func() (err error) {
		for range 6 {
			page, failure := plain.get("http://shop.test/")
			err = errors.Join(err, failure, expect(page != "v1 0", "it answered"))
		}
		return err
	})

	rival := func(export keys) string {
		return c.refused(c.network, c.cli("apply", c.template("rival", c.peer("copy", 1, "v1", export, nil))))
	}
	assert.Contains(t, rival(keys{"VHosts": []string{"Shop.test"}}), "shop.test")
	assert.Contains(t, rival(keys{"PortList": []keys{{"PortAddr": ":8001", "Enabled": true}}}), "8001")
	squatter, err := c.lab.hosts[1].network.Listen("tcp", ":8004")
	require.NoError(t, err)
	c.run("service", "public-endpoints", "port", "add", "web", "web", ":8004", "http", "true")
	c.awaitComplaint("8004")
	require.NoError(t, squatter.Close())
	c.awaitPage(visit(c.network, c.lab.hosts[1].ip+":8004"), "http://any/", "v1")

	c.run("host", "label", "h3", "ingress=true")
	eventually(t, "only the chosen host serves", func() error {
		_, err := plain.get("http://shop.test/")
		return expect(errors.Is(err, syscall.ECONNREFUSED), "h1 says %v", err)
	})
	c.awaitPage(visit(c.network, c.lab.hosts[2].ip+":80"), "http://shop.test/", "v1")
}

func TestLosingTheControlPlaneFailsNoRequest(t *testing.T) {
	const outage = time.Minute
	c := startCluster(t, 2)
	c.loadTools()
	c.addVirtualIP(virtualIP)
	c.apply(c.shop("v1"), c.service("client", 1, keys{"Endpoints": []keys{{"Name": "web", "Purpose": "import", "Application": "web"}}}))
	holder, inside := c.awaitHolder(virtualIP), c.inside(c.only("client"))
	c.awaitPage(visit(c.network, virtualIP+":80"), "http://shop.test/", "v1")
	c.awaitPage(visit(inside, "127.0.0.1:8080"), "http://web/", "v1")
	public, imported := c.load(c.network, virtualIP+":80", "http://shop.test"), c.load(inside, "127.0.0.1:8080", "http://web")
	newConnections := func() error {
		_, publicErr := visit(c.network, virtualIP+":80").get("http://shop.test/")
		_, importErr := visit(inside, "127.0.0.1:8080").get("http://web/")
		return errors.Join(publicErr, importErr)
	}

	for _, master := range c.masters {
		master.stop(syscall.SIGTERM)
	}
	c.zooKeeper.Stop()
	// A master is often an agent too, so the holder's goes with them.
	holder.stop(syscall.SIGTERM)
	throughout(t, outage+session, "new connections are served", newConnections)
	holder.start()
	require.NoError(t, c.zooKeeper.Start())
	for _, master := range c.masters {
		master.start()
	}
	c.awaitWell()
	throughout(t, settle, "new connections are served", newConnections)

	public()
	imported()
	assert.Same(t, holder, c.awaitHolder(virtualIP))
}
