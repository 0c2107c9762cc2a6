package process

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/node/internal/driver"
)

func TestChecksFollowTheGivenPorts(t *testing.T) {
	ports := driver.Ports{Exports: map[string]uint16{"web": 23000, "dns": 23001}, Imports: map[string]uint16{"db": 23002, "peer": 23003}}
	for _, c := range []struct{ check, want domain.HealthCheck }{
		{domain.HealthCheck{TCP: "80"}, domain.HealthCheck{TCP: "localhost:23000"}},
		{domain.HealthCheck{TCP: "127.0.0.1:5432"}, domain.HealthCheck{TCP: "127.0.0.1:23002"}},
		{domain.HealthCheck{TCP: "53"}, domain.HealthCheck{TCP: "53"}},
		{domain.HealthCheck{TCP: "example.test:80"}, domain.HealthCheck{TCP: "example.test:80"}},
		{domain.HealthCheck{HTTP: "http://u:p@localhost/a%2Fb?c=80"}, domain.HealthCheck{HTTP: "http://u:p@localhost:23000/a%2Fb?c=80"}},
		{domain.HealthCheck{HTTP: "https://[::1]:80"}, domain.HealthCheck{HTTP: "https://[::1]:23000"}},
		{domain.HealthCheck{HTTP: "https://localhost/"}, domain.HealthCheck{HTTP: "https://localhost/"}},
		{domain.HealthCheck{Script: "nc localhost 80"}, domain.HealthCheck{Script: "nc localhost 80"}},
	} {
		spec := &domain.InstanceSpec{
			Exports:      []domain.Export{{Name: "web", Port: 80}, {Name: "dns", Port: 53, Protocol: domain.UDP}},
			Imports:      []domain.Import{{Name: "db", Port: 5432}, {Name: "peer", Port: 80}},
			HealthChecks: map[string]domain.HealthCheck{"up": c.check},
		}
		assert.Equal(t, c.want, redirectChecks(spec, ports)["up"])
		assert.Equal(t, c.check, spec.HealthChecks["up"], "the spec serves the next start too")
	}
}
