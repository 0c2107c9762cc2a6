package facade

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
)

func TestACheckupCallsOnlyMembersAndEachDaemonOnce(t *testing.T) {
	self := dao.Master{ID: "m", Name: "m", Address: "host-0:4979"}
	pools := map[string]string{self.Address: ""} // by the addresses that may be called
	var hosts []*dao.Host
	for i := range 501 {
		name := fmt.Sprint("host-", i)
		host := &dao.Host{
			Host:   domain.Host{ID: name, PoolID: fmt.Sprint("pool-", i%2), Revoked: i == 500},
			Report: &domain.Report{Name: name, Address: name + ":4979", Network: domain.HostNetwork{IdleMeshPort: 22250}},
		}
		if hosts = append(hosts, host); !host.Revoked {
			pools[name+":22250"] = host.PoolID
		}
	}
	visits := planVisits(self, nil, hosts)
	require.Len(t, visits, 500, "the master's own host is the same daemon")
	for i, v := range visits {
		assert.Equal(t, i == 0, v.request.Thorough)
		assert.Len(t, v.request.Targets, 16+min(i, 1))
		for _, target := range v.request.Targets {
			pool, member := pools[target.Address]
			assert.True(t, member && (pool == "" || pool == hosts[i].PoolID), "%s calls %s", v.Name, target.Address)
		}
	}
}
