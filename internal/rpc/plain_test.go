package rpc_test

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/rpc"
)

func (c cluster) serveBrowsers(browsers rpc.Browsers) string {
	address, _ := serve(c.t, func(s *rpc.Server) {
		s.Welcome(browsers)
		s.AddMaster(c.master, &master{}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "public") }))
	})
	return address
}

func TestPlainHTTPIsServedOnlyOnLoopbackAndOnlyIfAsked(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	dev, server := c.serveBrowsers(rpc.Browsers{PlainOnLoopback: true}), c.serveBrowsers(rpc.Browsers{})
	silent, err := net.Dial("tcp", dev) // it holds up neither other clients nor the end
	require.NoError(t, err)
	defer silent.Close()

	for _, try := range []struct{ address, host, redirect string }{
		{dev, "localhost:4979", ""},
		{dev, "127.0.0.1", ""},
		{dev, "[::1]:4979", ""},
		{dev, "rebound.test:4979", "https://rebound.test:4979/a%2Fb?c=d"},
		{dev, rpc.MasterName, "https://" + rpc.MasterName + "/a%2Fb?c=d"},
		{server, "localhost:4979", "https://localhost:4979/a%2Fb?c=d"},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+try.address+"/a%2Fb?c=d", nil)
		require.NoError(t, err)
		request.Host = try.host
		reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		require.NoError(t, err)
		body, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		assert.Equal(t, try.redirect, reply.Header.Get("Location"), try.host)
		assert.Equal(t, try.redirect == "", string(body) == "public", try.host)
	}
}

func TestAnOperatorsCertificateServesOnlyPublicNames(t *testing.T) {
	t.Parallel()
	c, operator := newCluster(t), newCluster(t)
	site, err := operator.ca.NewCredentials("control.test")
	require.NoError(t, err)
	address := c.serveBrowsers(rpc.Browsers{Certificate: func(name string) *tls.Certificate {
		if name == "" {
			return nil
		}
		return site.Certificate()
	}})
	for name, trusted := range map[string]cluster{"control.test": operator, "127.0.0.1": c, rpc.MasterName: c} {
		conn, err := tls.Dial("tcp", address, &tls.Config{ServerName: name, RootCAs: trusted.master.Roots, NextProtos: []string{"h2"}, MinVersion: tls.VersionTLS12})
		require.NoError(t, err, name)
		assert.Equal(t, "h2", conn.ConnectionState().NegotiatedProtocol)
		require.NoError(t, conn.Close())
	}
}
