package custody

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
)

// Placer is the planner's word on where volumes can go.
type Placer struct {
	// HostFor is a live host with room for some volumes and for their users among the services.
	HostFor func(h *dao.Holdings, services []*domain.Service, names []string, avoid ...string) (hostID string, err error)
	// CheckHost says why one host would not do for them.
	CheckHost func(h *dao.Holdings, services []*domain.Service, names []string, hostID string) error
	// Companions are the volumes that must be on one host with these, these included.
	Companions func(app *dao.App, names []string) []string
}

// placing decides where new copies go. Their generations are left blank.
type placing struct {
	world
	Placer
	// holdings has the application as it will run.
	holdings *dao.Holdings
	toHost   string
	// pools has that of each volume's users.
	pools map[string]string
	// withJobs, if set, is the application with its jobs and schedules, which then count as users.
	withJobs *dao.App
}

// newPlacing is for an application that will run a revision, which is nil if it has been removed.
func newPlacing(w world, placer Placer, holdings *dao.Holdings, revision *dao.Revision, toHost string) *placing {
	h := *holdings
	h.Data = h.Data.Clone()
	p := &placing{world: w, Placer: placer, holdings: &h, toHost: toHost, pools: map[string]string{}}
	if revision != nil {
		h.App = h.App.Copy()
		h.App.Revision = revision
		for _, s := range revision.Services {
			for _, name := range volumesOf(revision, s) {
				p.pools[name] = s.PoolID
			}
		}
	}
	return p
}

func volumesOf(revision *dao.Revision, s *domain.Service) (names []string) {
	for index := 0; s.HasData() && index < max(s.MostInstances(), 1); index++ {
		names = append(names, revision.Tree.VolumeNames(s.ID, index)...)
	}
	return union(names)
}

func (p *placing) group(names ...string) []string {
	if p.holdings.App == nil {
		return union(names)
	}
	return union(names, p.Companions(cmp.Or(p.withJobs, p.holdings.App), names))
}

func (p *placing) poolOf(old domain.Copy) string {
	return cmp.Or(p.pools[old.Name], p.holdings.Data.Volumes[old.Name].PoolID, old.PoolID)
}

// back places the volumes of a snapshot, given where each was then. With insist, toHost counts also for those whose hosts are well.
func (p *placing) back(volumes []domain.Copy, insist bool) (targets []target, err error) {
	for len(volumes) > 0 {
		group := p.group(volumes[0].Name)
		var members, rest []domain.Copy
		for _, v := range volumes {
			if slices.Contains(group, v.Name) {
				members = append(members, v)
			} else {
				rest = append(rest, v)
			}
		}
		placed, err := p.groupBack(members, group, insist && p.toHost != "")
		if err != nil {
			return nil, err
		}
		targets, volumes = append(targets, placed...), rest
		for _, t := range placed { // the next group's host must allow for these
			p.holdings.Data.Volumes[t.Name] = domain.LiveVolume{Copy: t.Copy}
		}
	}
	return targets, nil
}

func (p *placing) groupBack(members []domain.Copy, group []string, insist bool) (targets []target, err error) {
	anchor, err := p.anchor(members, group)
	if err != nil {
		return nil, err
	}
	if insist {
		targets, err = p.send(members)
		if err == nil && anchor.HostID != "" && targets[0].HostID != "" && targets[0].HostID != anchor.HostID {
			err = fmt.Errorf("volume %s must be on one host with volume %s, which is on host %s; move them first with `serviced volume move`",
				members[0].Name, anchor.Name, hostName(p, anchor.HostID))
		}
		return targets, err
	}
	home, former, uprooted := anchor.HostID, "", false
	var local []domain.Copy
	for _, v := range members {
		live, entered := p.holdings.Data.Volumes[v.Name]
		if !entered {
			local, former = append(local, v), cmp.Or(former, p.formerHome(v))
			continue
		}
		switch hostID, state := keeper(p, live.Copy); {
		case state == silent:
			return nil, outOfReach(p, live.Copy, state)
		case state.lost():
			local, uprooted = append(local, v), true
		case live.HostID == "":
			targets = append(targets, target{Copy: live.Copy, keeper: hostID})
		default:
			local, home = append(local, v), cmp.Or(home, hostID)
		}
	}
	if !uprooted || p.toHost == "" {
		home = cmp.Or(home, former)
	}
	if home == "" && len(local) > 0 {
		sent, err := p.send(local)
		return append(targets, sent...), err
	}
	for _, v := range local {
		targets = append(targets, target{Copy: domain.Copy{Name: v.Name, PoolID: p.Host(home).PoolID, HostID: home}, keeper: home})
	}
	return targets, nil
}

// anchor is a companion that stays on its host, or a blank.
func (p *placing) anchor(members []domain.Copy, group []string) (domain.Copy, error) {
	for _, name := range group {
		live := p.holdings.Data.Volumes[name].Copy
		if live.HostID == "" || slices.ContainsFunc(members, func(v domain.Copy) bool { return v.Name == name }) {
			continue
		}
		if state := standingOf(p, live.HostID); state == silent {
			return live, outOfReach(p, live, state)
		} else if state == alive {
			return live, nil
		}
	}
	return domain.Copy{}, nil
}

// formerHome is the host that a volume was on, if a new one could be put there.
func (p *placing) formerHome(old domain.Copy) string {
	host, pool := p.Host(old.HostID), p.Pool(p.poolOf(old))
	if state := stateOf(host); !state.alive || state.leaving || host.Cordoned || pool == nil || host.PoolID != pool.ID || pool.Shared.Path != "" {
		return ""
	}
	return host.ID
}

// send places volumes together: on their pool's shared mount if it has one, or else on toHost or the planner's choice.
func (p *placing) send(volumes []domain.Copy, avoid ...string) ([]target, error) {
	pool, name := p.Pool(p.poolOf(volumes[0])), volumes[0].Name
	if host := p.Host(p.toHost); p.toHost != "" {
		switch {
		case host == nil:
			return nil, fmt.Errorf("host %s, to which volume %s is to go, was removed", p.toHost, name)
		case !host.Alive:
			return nil, fmt.Errorf("host %s, to which volume %s is to go, is silent; choose another", host.Report.Name, name)
		case p.pools[name] != "" && p.pools[name] != host.PoolID:
			return nil, fmt.Errorf("volume %s is used in pool %s, and host %s is in pool %s; choose another", name, p.pools[name], host.Report.Name, host.PoolID)
		}
		pool = p.Pool(host.PoolID)
	}
	to, hostID := domain.Copy{Name: name}, p.toHost
	if pool != nil && pool.Shared.Path != "" {
		to.PoolID, to.Shared = pool.ID, pool.Shared
		chosen, state := keeper(p, to)
		if state != alive {
			return nil, fmt.Errorf("volume %s is to go to the shared mount of pool %s, which has no live host", name, pool.ID)
		}
		hostID = cmp.Or(hostID, chosen)
	} else {
		var err error
		if hostID, err = p.choose(volumes, avoid); err != nil {
			return nil, err
		}
		host := p.Host(hostID)
		if host == nil {
			return nil, void("host %s was removed meanwhile", hostID)
		}
		to.PoolID, to.HostID = host.PoolID, hostID
	}
	targets := make([]target, len(volumes))
	for i, v := range volumes {
		to.Name = v.Name
		targets[i] = target{Copy: to, keeper: hostID}
	}
	return targets, nil
}

// choose is toHost if the planner agrees, or with none the planner's choice.
func (p *placing) choose(volumes []domain.Copy, avoid []string) (string, error) {
	var services []*domain.Service
	if p.holdings.App != nil {
		services = p.holdings.App.Services
	}
	names := make([]string, len(volumes))
	for i, v := range volumes {
		names[i] = v.Name
	}
	if p.toHost != "" {
		if err := p.CheckHost(p.holdings, services, names, p.toHost); err != nil {
			return "", fmt.Errorf("host %s cannot take volume %s and its users: %w", hostName(p, p.toHost), names[0], err)
		}
		return p.toHost, nil
	}
	if hostID := p.hostForJobsToo(names, avoid); hostID != "" {
		return hostID, nil
	}
	hostID, err := p.HostFor(p.holdings, services, names, avoid...)
	if err != nil {
		return "", fmt.Errorf("no host can take volume %s: %w", names[0], err)
	}
	return hostID, nil
}

// hostForJobsToo is a host that could also take a task of each job. That there is none must not keep data from moving.
func (p *placing) hostForJobsToo(names, avoid []string) string {
	if p.withJobs == nil || len(p.withJobs.Services) == len(p.holdings.App.Services) {
		return ""
	}
	h, app := *p.holdings, *p.withJobs
	h.App, app.Controls = &app, maps.Clone(app.Controls)
	for _, s := range app.Services {
		if control := app.Controls[s.ID]; s.JobKind != "" {
			control.Slots = control.Slots[:min(len(control.Slots), 1)]
			app.Controls[s.ID] = control
		}
	}
	hostID, _ := p.HostFor(&h, app.Services, names, avoid...)
	return hostID
}
