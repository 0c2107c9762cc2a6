package stacktest

import (
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
	"serviced/internal/pki"
)

func TestCertificatesAreManagedAndNoKeyShows(t *testing.T) {
	c := startCluster(t)
	ca, err := pki.NewCA("test", time.Now())
	require.NoError(t, err)
	site, err := ca.NewPass("shop.example.com")
	require.NoError(t, err)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	chain, key := encode("CERTIFICATE", site.Cert)+string(ca.PEM()), encode("PRIVATE KEY", site.Key)
	chainFile := c.save("site.crt", chain)

	assert.Contains(t, c.run("cert", "list").stderr, "no certificates found")
	assert.Equal(t, "shop", c.ok("cert", "add", "shop", "--cert", chainFile, "--key", c.save("site.key", key)))
	assert.Equal(t, "both\n", c.feed(key+chain, "cert", "add", "both", "--cert", "-").stdout)
	assert.Regexp(t, `\nshop +shop.example.com +\d{4}-\S+ +serviced cluster test$`, c.ok("cert", "list"))

	c.fails(2, "--cert", "cert", "add", "bad")
	c.fails(1, "site.crt: it holds no private key", "cert", "add", "bad", "--cert", chainFile)
	c.fails(1, "ca.key: the key does not match", "cert", "add", "bad", "--cert", c.save("leaf.crt", encode("CERTIFICATE", site.Cert)), "--key", c.save("ca.key", encode("PRIVATE KEY", ca.Key)))
	c.fails(1, "site.der: it is DER", "cert", "add", "bad", "--cert", c.save("site.der", string(site.Cert)))
	c.fails(1, "absent.pem", "cert", "add", "bad", "--cert", "absent.pem")
	slip := c.run("cert", "add", "bad", "--cert", chainFile, "--key="+key)
	assert.Equal(t, 2, slip.code)
	assert.Len(t, read[[]api.Certificate](c, "cert", "list"), 2)
	said := slip.stderr + c.ok("cert", "list", "--json") + c.log.String()
	assert.NotContains(t, said, key[100:150])
	assert.NotContains(t, said, `"Key"`)

	assert.Equal(t, "shop\nboth", c.ok("cert", "remove", "shop", "both"))
	c.fails(1, "not found", "cert", "rm", "shop")
}
