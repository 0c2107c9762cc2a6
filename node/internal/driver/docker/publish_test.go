package docker

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/node/internal/driver"
)

func TestBlameReadsTheWordsOfEachEngine(t *testing.T) {
	published := []driver.Published{
		{Endpoint: "web", At: domain.HostPort{Port: 80, Protocol: domain.TCP}},
		{Endpoint: "dns", At: domain.HostPort{Port: 53, Protocol: domain.TCP}},
		{Endpoint: "dns-udp", At: domain.HostPort{Port: 53, Protocol: domain.UDP}},
		{Endpoint: "assigned", At: domain.HostPort{IP: "10.0.0.5", Port: 53, Protocol: domain.TCP}},
	}
	const preamble = "start the container: driver failed programming external connectivity on endpoint serviced-web-0-ab12 (5f3a): "
	for text, want := range map[string]string{
		"Bind for 0.0.0.0:80 failed: port is already allocated":                               "web",
		"Bind for :::80 failed: port is already allocated":                                    "web",
		"Error starting userland proxy: listen tcp6 [::]:80: bind: address already in use":    "web",
		"Error starting userland proxy: listen udp4 0.0.0.0:53: bind: address already in use": "dns-udp",
		"failed to bind host port for 0.0.0.0:53:172.17.0.2:80/tcp: address already in use":   "dns",
		"failed to bind host port 10.0.0.5:53/tcp: address already in use":                    "assigned",
		"Bind for 0.0.0.0:8080 failed: port is already allocated":                             "",
		"iptables failed for 0.0.0.0:80":                                                      "",
	} {
		got := ""
		if p := blame(errors.New(preamble+text), published, "port is already allocated", "address already in use"); p != nil {
			got = p.Endpoint
		}
		assert.Equal(t, want, got, text)
	}
}
