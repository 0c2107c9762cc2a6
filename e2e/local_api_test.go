//go:build e2e && linux

package e2e

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestContainersOfAPoolWithAdminUseTheAPIOnLocalhost(t *testing.T) {
	const me = "http://localhost:443/api/v3/me"
	c := startCluster(t, 1)
	own := func(more keys) keys {
		more["Command"] = "sh -c 'mkdir /www; echo mine >/www/index.html; exec httpd -f -p 443 -h /www'"
		return more
	}
	c.deploy("prod", c.service("boss", 1, nil), c.service("early", 1, own(keys{})),
		c.service("late", 0, own(keys{"Endpoints": []keys{{"Name": "https", "Application": "late", "Purpose": "export", "Protocol": "tcp", "PortNumber": 443}}})))
	boss := c.awaitRunning("boss", 1)[0]
	inside := c.inside(boss)
	local, early := visit(inside, "127.0.0.1:443"), visit(c.inside(c.only("early")), "127.0.0.1:443")
	c.awaitPage(early, "http://localhost/", "mine")
	_, err := local.get(me)
	require.ErrorIs(t, err, syscall.ECONNREFUSED, "no pool has Admin at first")

	c.run("pool", "set-permission", "default", "--admin")
	c.awaitPage(local, me, `/boss/0","Role":"operator","Pools":["default"]`)
	secure := visit(inside, "127.0.0.1:5443")
	secure.Transport.(*http.Transport).TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
	c.awaitPage(secure, "https://localhost:5443/api/v3/me", "/boss/0")
	_, err = visit(c.named(boss.host).network, c.only("boss").ip+":443").get(me)
	assert.ErrorIs(t, err, syscall.ECONNREFUSED, "not even its own host gets in")
	shell := c.finish(c.network, c.cli("service", "shell", "boss", "wget", "-qO-", me), patience)
	assert.Contains(t, shell.stdout, `"User":"shell of prod/`, shell.stderr)
	assert.NotContains(t, shell.stderr, "the API is on")

	// It may do what an operator may, but cannot keep its rights.
	late := mustRead[domain.Service](c.operator, "service", "list", "late")
	_, err = local.do(http.MethodPatch, "http://localhost:443/api/v3/services/"+late.ID, `{"Instances": 1}`)
	require.NoError(t, err)
	for path, body := range map[string]string{"pools": `{"ID": "mine"}`, "tokens": `{"Name": "t", "Role": "viewer"}`, "sign-in-links": ""} {
		_, err = local.do(http.MethodPost, "http://localhost:443/api/v3/"+path, body)
		assert.ErrorContains(t, err, "403", path)
	}
	assert.Contains(t, c.run("events", "--audit"), "service prod/app/boss/0: scaled prod/app/late from 0 to 1")
	page, err := local.get("http://localhost:443/services/" + late.ID)
	require.NoError(t, err)
	var legacy struct{ Instances int }
	require.NoError(t, json.Unmarshal([]byte(page), &legacy))
	assert.Equal(t, 1, legacy.Instances)

	c.awaitPage(visit(c.inside(c.only("late")), "127.0.0.1:443"), "http://localhost/", "mine")
	c.awaitPage(early, "http://localhost/", "mine")

	agent := c.named(boss.host)
	agent.kill()
	agent.start("--config-file", c.write("settings", "SERVICED_DOCKER_DNS=192.0.2.53\nSERVICED_DOCKER_LOG_CONFIG=max-file=5"))
	c.awaitPage(local, me, "/boss/0")

	c.run("pool", "set-permission", "default", "--admin=false")
	_, err = local.get(me)
	require.Error(t, err)
	eventually(t, "the port is closed", func() error {
		_, err := local.get(me)
		return expect(errors.Is(err, syscall.ECONNREFUSED), "a request gets %v", err)
	})

	// The agent's new settings hold for its next container.
	c.run("service", "restart", "boss")
	eventually(t, "boss has a new container", func() error {
		all := c.containers().of("boss").running()
		if len(all) != 1 || all[0].container == boss.container {
			return fmt.Errorf("it has %v", all)
		}
		boss = all[0]
		return nil
	})
	assert.Contains(t, procFile(t, boss, "root/etc/resolv.conf"), "nameserver 192.0.2.53")
	assert.Equal(t, map[string]string{"max-file": "5", "max-size": "10m"}, c.inspect(boss).HostConfig.LogConfig.Config)
}
