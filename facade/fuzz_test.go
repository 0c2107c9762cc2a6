package facade

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
)

// FuzzServicePath checks that a service's own path finds it alone, and that no name finds one outside the caller's pools.
func FuzzServicePath(f *testing.F) {
	f.Add("web", "Web", "prod/shop/web/1")
	f.Add("0", "shop", "/PROD/eb/")
	f.Fuzz(func(t *testing.T, first, second, name string) {
		services := []domain.Service{
			{ID: "id-root", PoolID: "mine", Settings: domain.Settings{Name: "shop"}},
			{ID: "id-first", PoolID: "mine", ParentServiceID: "id-root", Settings: domain.Settings{Name: first}},
			{ID: "id-second", PoolID: "theirs", ParentServiceID: "id-root", Settings: domain.Settings{Name: second}},
		}
		app := &dao.App{Revision: new(dao.Revision)}
		for i := range services {
			services[i].DeploymentID, services[i].Launch = "prod", domain.LaunchAuto
			if template.ValidateService(&services[i]) != nil || first == second {
				return
			}
			app.Services = append(app.Services, &services[i])
		}
		app.Tree = template.NewTree(services)
		for _, s := range services {
			matches := findServices([]*dao.App{app}, domain.Rights{}, app.Tree.Path(s.ID), false)
			require.Len(t, matches, 1)
			require.Equal(t, s.ID, matches[0].ID)
			require.Nil(t, matches[0].Index)
		}
		for _, match := range findServices([]*dao.App{app}, domain.Rights{Pools: []string{"mine"}}, name, false) {
			require.NotEqual(t, "id-second", match.ID)
		}
	})
}

func FuzzVirtualIP(f *testing.F) {
	f.Add(" 192.0.2.7", "255.255.255.0", "eth0")
	f.Add("192.0.2.255", "/24", "eth0.5")
	f.Add("::1", "255.0.255.0", "../a")
	f.Fuzz(func(t *testing.T, ip, netmask, device string) {
		v, err := parseVirtualIP(domain.VirtualIP{IP: ip, Netmask: netmask, BindInterface: device})
		if err != nil {
			require.Equal(t, domain.Invalid, domain.KindOf(err))
			return
		}
		addr := netip.MustParseAddr(v.IP)
		require.True(t, addr.Is4() && !addr.IsUnspecified() && !addr.IsLoopback() && !addr.IsMulticast(), addr)
		require.NotContains(t, v.BindInterface, "/")
		again, err := parseVirtualIP(v)
		require.NoError(t, err)
		require.Equal(t, v, again)
	})
}
