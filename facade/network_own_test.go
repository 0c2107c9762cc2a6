package facade

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

func TestAHostThatReportsItsIPv6AddressHasOnlyItsIPv4Ones(t *testing.T) {
	t.Parallel()
	host := &dao.Host{Report: &domain.Report{Address: "[fd00::5]:4979", Network: domain.HostNetwork{
		Interfaces: []domain.Interface{{Name: "eth0", Addresses: []string{"fd00::5/64", "10.0.0.5/24"}}},
	}}}
	assert.Equal(t, []api.PoolIP{{InterfaceName: "eth0", IPAddress: "10.0.0.5", Netmask: "255.255.255.0"}}, ownIPs(host))
}
