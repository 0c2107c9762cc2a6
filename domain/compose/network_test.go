package compose_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/compose"
)

func TestPortsArePublished(t *testing.T) {
	inProject(t, "compose.yaml", web(`expose: ["9"]`, "ports:", `- "8080:80"`, `- "[::]:8080:80"`, `- "127.0.0.1:81:80"`, `- "514:1514/udp"`,
		`- "7000-7001:7000-7001"`, "- {target: 3000, published: 3001, app_protocol: http}", "- {target: 22, published: 2222, mode: host}"))
	services, warnings := mustRead(t)
	assert.Empty(t, warnings)
	public, own := map[uint16][]domain.PublicPort{}, map[uint16]domain.HostPort{}
	for _, e := range services[0].Endpoints {
		if e.HostPort.Port != 0 {
			own[e.PortNumber] = e.HostPort
		} else {
			public[e.PortNumber] = e.PortList
		}
	}
	assert.Equal(t, map[uint16][]domain.PublicPort{
		80:   {{PortAddr: ":8080", Enabled: true}, {PortAddr: "127.0.0.1:81", Enabled: true}},
		7000: {{PortAddr: ":7000", Enabled: true}}, 7001: {{PortAddr: ":7001", Enabled: true}},
		3000: {{PortAddr: ":3001", Enabled: true, Protocol: "http"}},
	}, public)
	assert.Equal(t, map[uint16]domain.HostPort{1514: {Port: 514, Protocol: "udp"}, 22: {Port: 2222, Protocol: "tcp"}}, own)
}

func TestAPortTakenTwiceIsNamed(t *testing.T) {
	inProject(t, "compose.yaml", "services:\n  a: {image: a, ports: ['80:80']}\n  b: {image: b, ports: ['80:81']}\n")
	_, warnings, err := compose.Read(".")
	require.NoError(t, err)
	assert.Equal(t, []string{`compose.yaml:3: services.b.ports: the public port ":80" is taken twice; a deploy will be refused`}, warnings)
}

func TestDockersOtherNamesBecomeAliases(t *testing.T) {
	inProject(t, "compose.yaml", `services:
  db: {image: a, container_name: shop_db, hostname: pg, networks: {back: {aliases: [postgres]}}}
  proxy: {image: a, networks: [front]}
  web: {image: a, links: ["db:database", proxy], networks: [front, back]}
networks: {front: {}, back: {driver: bridge}}
`)
	services, warnings := mustRead(t)
	assert.Equal(t, []string{"database", "pg", "postgres", "shop_db"}, services[0].Aliases)
	assert.Empty(t, services[1].Aliases)
	assert.Equal(t, []string{"compose.yaml:5: networks: do NOT keep services apart: db can reach proxy, as can all services of one application"}, warnings)
}
