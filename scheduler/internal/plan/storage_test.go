package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// storage is the application's record of its volumes.
type storage struct {
	data                     domain.Data
	dataVersion, toldVersion int
	// dropsData has the next write of it fail, as when a leader dies after writing work.
	dropsData bool
}

// paths are volumes' names, with # for the index.
type paths []string

func (p paths) VolumeNames(_ string, index int) (names []string) {
	for _, name := range p {
		names = append(names, strings.ReplaceAll(name, "#", strconv.Itoa(index)))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func volumes(names ...string) option {
	return func(s *Service) {
		s.Volumes, s.HasData = paths(names), len(names) > 0
		s.Exclusive = s.HasData || s.OnDisconnect != domain.DisconnectReplace
	}
}

// wanted is the application as it is stored.
func (w *world) wanted() (services []Service) {
	for _, id := range slices.Sorted(maps.Keys(w.services)) {
		s := w.services[id]
		s.Data, s.Halted = w.data, w.data.Halted
		services = append(services, s)
	}
	return services
}

// setData changes the record, which the leader has yet to hear of.
func (w *world) setData(change func(*domain.Data)) {
	w.data = w.data.Clone()
	change(&w.data)
	w.dataVersion++
}

func (w *world) hearData() {
	if w.toldVersion != w.dataVersion {
		w.tellApp()
	}
}

func (w *world) halt(why string) { w.setData(func(d *domain.Data) { d.Halted = why }) }

func (w *world) lock(name, why string) {
	w.setData(func(d *domain.Data) {
		live := d.Volumes[name]
		live.Locked = why
		d.Volumes[name] = live
	})
}

// moveVolume switches to a copy on another host, as a move or a restore ends.
func (w *world) moveVolume(name, hostID string) {
	w.setData(func(d *domain.Data) {
		d.Retire(name, "moved", true)
		d.Volumes[name] = domain.LiveVolume{Copy: domain.Copy{Name: name, Generation: d.Reserve(), PoolID: w.pool.ID, HostID: hostID}, Filled: true}
	})
}

func (m *machine) fillDisk(filling string) {
	m.stored.Stock = &domain.Stock{Disks: []domain.Disk{{Path: "/v", Filling: filling}}}
	m.version++
}

// writeData stores a plan's record, unless the one that it was made from has been replaced.
func (w *world) writeData() (written bool) {
	w.t.Helper()
	data := w.last.Data[appID]
	if data == nil {
		return true
	}
	if w.woken = true; w.dropsData || w.toldVersion != w.dataVersion {
		w.dropsData = false
		return false
	}
	for name, was := range w.data.Volumes {
		is, kept := data.Volumes[name]
		require.True(w.t, is.Copy == was.Copy || (!kept && !was.Filled), "the leader took away volume %s", name)
		require.True(w.t, kept || slices.ContainsFunc(data.Spares, func(s domain.SpareCopy) bool { return s.Copy == was.Copy && !s.Doomed }))
	}
	w.setData(func(d *domain.Data) { *d = *data })
	return true
}

// checkVolumes is for an assignment that is told to run just now.
func (w *world) checkVolumes(m *machine, a *domain.Assignment) {
	w.t.Helper()
	require.Empty(w.t, w.data.Halted, "%s starts under a halt", a.Key())
	require.Equal(w.t, w.data.Stamp(a.Volumes.List(), &w.pool), a.Data, "%s starts with a stale stamp", a.Key())
	for _, name := range a.Volumes.List() {
		live, entered := w.data.Volumes[name]
		require.True(w.t, entered, "%s starts before %s is entered", a.Key(), name)
		require.Empty(w.t, live.Locked, "%s starts under a lock", a.Key())
		require.True(w.t, live.HostID == m.name || live.Shared.Path != "", "%s starts on %s, away from %s", a.Key(), m.name, name)
	}
}

// requireDataObeyed is for a pool that has had the time to stop whatever must.
func (w *world) requireDataObeyed() {
	for _, m := range w.machines {
		for _, a := range m.work.Assignments {
			if a.Order == domain.OrderRun && !w.frozen && !strings.Contains(w.planner.services[a.Service].gated[a.Index].reason, "must stop first") {
				w.checkVolumes(m, &a)
			}
		}
	}
}

// healData ends all operations, and clears the volumes off the hosts that are gone or going.
func (w *world) healData() {
	w.halt("")
	for name, live := range w.data.Volumes {
		w.lock(name, "")
		i := slices.IndexFunc(w.machines, func(m *machine) bool { return m.name == live.HostID })
		if live.HostID != "" && (i < 0 || w.machines[i].stored.Removing || w.machines[i].stored.Draining) {
			w.setData(func(d *domain.Data) { d.Retire(name, "removed", true) })
		}
	}
	for _, m := range w.machines {
		m.fillDisk("")
	}
}

func (c *chaos) anyVolumes(id string) option {
	return volumes(pick(c.t, "volumes", paths{id + "-#"}, paths{"shared-#"}, paths{"one"}, paths{id + "-#", "shared-#"}, paths{id, "one"}, nil)...)
}

func (c *chaos) dataEvent() {
	names := slices.Sorted(maps.Keys(c.data.Volumes))
	switch event := pick(c.t, "data", "lock", "unlock", "move", "remove", "halt", "lift", "volumes", "disk", "shared mount", "lost write"); {
	case event == "halt":
		c.halt("a rollback")
	case event == "lift":
		c.halt("")
	case event == "volumes":
		id := pick(c.t, "service", "s0", "s1", "s2")
		c.edit(id, c.anyVolumes(id), pick(c.t, "rollout", func(*Service) {}, restarted, updated("v1")))
	case event == "disk":
		c.anyHost().fillDisk(pick(c.t, "filling", "1M is free", ""))
	case event == "shared mount":
		c.setPool(func(pool *domain.Pool) {
			pool.Shared = pick(c.t, "mount", domain.SharedMount{}, domain.SharedMount{Path: "/nfs", Mark: "m"})
		})
	case event == "lost write":
		c.dropsData = true
	case len(names) == 0:
	case event == "lock":
		c.lock(pick(c.t, "volume", names...), "a move")
	case event == "unlock":
		c.lock(pick(c.t, "volume", names...), "")
	case event == "move":
		c.moveVolume(pick(c.t, "volume", names...), c.anyHost().name)
	default:
		name := pick(c.t, "volume", names...)
		c.setData(func(d *domain.Data) { d.Retire(name, "removed", true) })
	}
}

// requireExplicable fails if an instance has no reason for where it is, or if the search for a volume's next host fails without one.
func (w *world) requireExplicable() {
	if len(w.data.Volumes) == 0 {
		return
	}
	p := w.rehearse(func() {})
	for id := range w.services {
		for _, instance := range p.Why(appID, id).Instances {
			require.NotEmpty(w.t, instance.Reason, "%s/%d", id, instance.Index)
		}
	}
	names := Companions(w.wanted(), slices.Sorted(maps.Keys(w.data.Volumes))[:1])
	if hostID, err := p.HostFor(w.wanted(), names, func(string) string { return "" }); err != nil {
		require.Regexp(w.t, "no host fits: [0-9]|has no hosts", err.Error())
	} else {
		require.True(w.t, w.host(hostID).stored.Alive && !w.host(hostID).stored.Draining && !w.host(hostID).stored.Removing)
	}
}
