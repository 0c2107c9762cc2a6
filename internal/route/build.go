package route

import (
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"serviced/domain"
	"serviced/domain/template"
)

// These bound what one host's report can add to every other host's table.
const (
	maxOffers    = 1024
	maxOfferText = 1024
	maxMeshText  = 260
)

// Sighting is what a master sees of a host.
type Sighting struct {
	Host        *domain.Host
	Work        *domain.Work
	Report      *domain.Report
	Alive, Gone bool
}

// Presence is a host's part in the routes.
type Presence struct {
	host *domain.Host
	// apps are those of its assignments, sorted.
	apps     []string
	services map[string]share
}

// share is what one host runs of one service.
type share struct {
	app      string
	backends []Backend
}

// Presence joins the host's work with its report. A backend needs both, so no host can add one that it was not assigned.
func (s Sighting) Presence() Presence {
	p, mesh := Presence{host: s.Host, services: map[string]share{}}, validMesh(s.Report.Network.Mesh)
	for i := range s.Work.Assignments {
		a := &s.Work.Assignments[i]
		p.apps = append(p.apps, a.App)
		key := a.Key()
		report := s.Report.Instances[key]
		if standing, listed := s.standing(a.Order, &report); listed && validIP(report.IP) {
			p.services[a.Service] = share{app: a.App, backends: append(p.services[a.Service].backends, Backend{
				HostID: s.Host.ID, Key: key, Index: a.Index, Mesh: mesh, IP: report.IP, Standing: standing, Offers: validOffers(report.Offers),
			})}
		}
	}
	p.apps = sortedSet(p.apps)
	return p
}

func (s Sighting) standing(order domain.Order, report *domain.InstanceReport) (standing Standing, listed bool) {
	silent := !s.Alive && s.Report.Leaving != domain.LeavingRestart
	switch {
	case s.Gone, report.State == domain.InstanceStopped, order == domain.OrderStop && silent:
		return 0, false
	case order == domain.OrderStop, s.Report.Leaving == domain.LeavingShutdown:
		return Leaving, true
	case order == domain.OrderHold, report.State != domain.InstanceStarted, report.Health != domain.Healthy:
		return Unready, true
	case order == domain.OrderRevoked, silent:
		return Silent, true
	default:
		return Healthy, true
	}
}

// Keeping is p with nothing taken away yet: what earlier has and p lacks, or has in a worse standing, stays as it was.
func (p Presence) Keeping(earlier Presence) Presence {
	kept := Presence{host: p.host, apps: sortedSet(slices.Concat(p.apps, earlier.apps)), services: map[string]share{}}
	maps.Copy(kept.services, p.services)
	for id, before := range earlier.services {
		backends := slices.Clone(p.services[id].backends)
		for _, old := range before.backends {
			switch i := slices.IndexFunc(backends, func(b Backend) bool { return b.Key == old.Key }); {
			case i < 0:
				backends = append(backends, old)
			case old.Standing < backends[i].Standing:
				backends[i] = old
			}
		}
		kept.services[id] = share{app: before.app, backends: backends}
	}
	return kept
}

func sortedSet(list []string) []string {
	slices.Sort(list)
	return slices.Clip(slices.Compact(list))
}

func validIP(text string) bool {
	ip, err := netip.ParseAddr(text)
	return err == nil && ip.Zone() == "" && (ip.IsGlobalUnicast() || ip.IsLoopback())
}

func validMesh(address string) string {
	host, digits, err := net.SplitHostPort(address)
	if port, bad := strconv.ParseUint(digits, 10, 16); err != nil || bad != nil || port == 0 || host == "" || len(address) > maxMeshText {
		return ""
	}
	return address
}

func validOffers(offers []domain.Offer) []domain.Offer {
	invalid := func(o domain.Offer) bool {
		return o.Port == 0 || len(o.Name) > maxOfferText || len(o.Application) > maxOfferText
	}
	if offers = offers[:min(len(offers), maxOffers)]; slices.ContainsFunc(offers, invalid) {
		return slices.DeleteFunc(slices.Clone(offers), invalid)
	}
	return offers
}

// describe gives all of a Service but its backends.
func describe(appID string, tree *template.Tree, s *domain.Service) Service {
	described := Service{ID: s.ID, App: appID, Path: tree.Path(s.ID), Job: s.JobKind != "", Names: template.Names(s), DrainSeconds: int(s.Drain() / time.Second)}
	for i := range s.Endpoints {
		e := &s.Endpoints[i]
		public := Publication{
			Endpoint: e.Name,
			VHosts:   only(e.VHostList, func(v domain.VHost) bool { return v.Enabled }),
			Ports:    only(e.PortList, func(p domain.PublicPort) bool { return p.Enabled }),
		}
		if e.Purpose == domain.PurposeExport && len(public.VHosts)+len(public.Ports) > 0 {
			described.Public = append(described.Public, public)
		}
	}
	return described
}

func only[T any](list []T, keep func(T) bool) (kept []T) {
	for _, item := range list {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
