package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

const vip1, vip2, vip3 = "10.0.0.1", "10.0.0.2", "10.0.0.3"

// hostPort gives a service one on all addresses, or with 0 none.
func hostPort(port uint16) option {
	return func(s *Service) {
		if s.Ports = ""; port != 0 {
			s.Ports = domain.JoinPorts([]domain.HostPort{{Port: port}})
		}
	}
}

// address gives a service an AddressConfig, on a port of its own.
func address(a domain.Address) option {
	return func(s *Service) { s.NeedsAddress, s.Control.Address = true, a }
}

func at(ip string) option { return address(domain.Address{IP: ip}) }

func portless(s *Service) { s.Ports, s.NeedsAddress = "", false }

func (w *world) setVirtualIPs(ips ...string) {
	w.setPool(func(pool *domain.Pool) {
		pool.VirtualIPs = nil
		for _, ip := range ips {
			pool.VirtualIPs = append(pool.VirtualIPs, domain.VirtualIP{IP: ip, Netmask: "255.255.255.0", BindInterface: "eth0"})
		}
	})
}

// answerClaims takes a host that has lost its session to be out of earshot.
func (m *machine) answerClaims() {
	if m.pace != nil && !m.pace() {
		return
	}
	var held map[string]domain.Holding
	for _, claim := range m.work.Claims {
		answered := m.world.squatted.has(claim.IP) || slices.ContainsFunc(m.world.machines, func(other *machine) bool {
			return other != m && other.stored.Alive && other.held[claim.IP].Bound
		})
		holding := domain.Holding{Bound: true}
		switch {
		case m.unplugged || m.unbinding:
			holding = domain.Holding{Problem: "cannot bind it"}
		case m.held[claim.IP].Bound || !answered || claim.Manner == domain.TakeOver:
		case claim.Manner == domain.StandBy:
			holding = domain.Holding{}
		default:
			holding = domain.Holding{Taken: true, Problem: "another machine answers for it"}
		}
		if held == nil {
			held = map[string]domain.Holding{}
		}
		held[claim.IP] = holding
	}
	m.held = held
}

// expectClaims compares the stored claims with a text such as "a: .1 .2(take-over)".
func (w *world) expectClaims(want string) {
	w.t.Helper()
	var hosts []string
	for _, m := range w.machines {
		var claims []string
		for _, claim := range m.work.Claims {
			claims = append(claims, strings.TrimSuffix(strings.TrimPrefix(claim.IP, "10.0.0")+"("+string(claim.Manner)+")", "()"))
		}
		if len(claims) > 0 {
			hosts = append(hosts, m.name+": "+strings.Join(claims, " "))
		}
	}
	require.Equal(w.t, want, strings.Join(hosts, "; "))
}

func (w *world) checkPorts(m *machine, work *domain.Work) {
	w.t.Helper()
	for i, a := range work.Assignments {
		for _, b := range work.Assignments[:i] {
			both := a.Order != domain.OrderHold && b.Order != domain.OrderHold
			require.False(w.t, both && clashes(a.Ports, b.Ports), "%s and %s share a port of %s", a.Key(), b.Key(), m.name)
		}
		if s := w.services[a.Service]; a.Serial > m.work.LastSerial && a.Address != "" {
			require.Equal(w.t, s.Control.Address.IP, a.Address)
			require.Equal(w.t, m.name, cmp.Or(s.Control.Address.HostID, m.name))
			require.Contains(w.t, a.Ports, a.Address+":")
			require.Empty(w.t, AddressWait(&w.pool, s.ID, s.Control.Address))
		}
	}
}

// checkClaims is for a plan that was written whole.
func (w *world) checkClaims() {
	w.t.Helper()
	holders, standBys := map[string]*machine{}, map[string]*machine{}
	for _, m := range w.machines {
		require.True(w.t, slices.IsSortedFunc(m.work.Claims, func(a, b domain.Claim) int { return cmp.Compare(a.IP, b.IP) }))
		for _, claim := range m.work.Claims {
			require.Contains(w.t, w.pool.VirtualIPs, claim.VirtualIP)
			role := holders
			if claim.Manner == domain.StandBy {
				role = standBys
			}
			require.Nil(w.t, role[claim.IP], "%s is claimed twice", claim.IP)
			role[claim.IP] = m
		}
	}
	for ip := range standBys {
		require.True(w.t, holders[ip] != nil && !holders[ip].told.Alive, "a host stands by for %s, whose holder is not silent", ip)
	}
}

// requireAddressesAtRest is for a pool whose hosts are all well.
func (w *world) requireAddressesAtRest() {
	w.t.Helper()
	for _, v := range w.pool.VirtualIPs {
		users, excused := set[*machine]{}, false
		for _, m := range w.machines {
			for _, a := range m.work.Assignments {
				if s := w.services[a.Service]; a.Address == v.IP && s.Control.Address.IP == v.IP && !s.EveryHost {
					users.add(m)
					excused = excused || w.why(a.Service, a.Index) != ""
				}
			}
		}
		holder := slices.IndexFunc(w.machines, func(m *machine) bool { return m.held[v.IP].Bound })
		require.True(w.t, holder >= 0 || len(w.machines) == 0, "no host has %s", v.IP)
		require.True(w.t, excused || len(users) == 0 || (len(users) == 1 && users.has(w.machines[holder])), "%s is not where all its users are", v.IP)
	}
}
