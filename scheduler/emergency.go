package scheduler

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/scheduler/rollout"
)

// emergencyPatience is how long a level waits for the one before it to stop.
const emergencyPatience = 5 * time.Second

// fillingDisk is a disk that its host says is about to be full.
type fillingDisk struct {
	domain.Disk
	hostID, hostName string
}

func (d *fillingDisk) holds(c domain.Copy) bool {
	if !d.Shared {
		return c.HostID == d.hostID
	}
	return c.Shared.Path != "" && strings.HasPrefix(d.Path+"/", strings.TrimSuffix(c.Shared.Path, "/")+"/")
}

func (d *fillingDisk) reason(volume string) string {
	return fmt.Sprintf("the disk of its volume %s, %s on host %s, was filling up: %s", volume, d.Path, d.hostName, d.Filling)
}

// writer is a service that may write to a filling disk.
type writer struct {
	*domain.Service
	dependsOn []string
	reason    string
	// flagged is set if it has been told to stop for an emergency, and running while it has yet to.
	flagged, running bool
}

// writersOf lists an application's services in a pool that have a writable volume on one of some disks, and should run or do.
func writersOf(app *dao.App, poolID string, disks []fillingDisk, runs map[string][]rollout.Run) (writers []writer) {
	for _, s := range app.Services {
		control := app.Controls[s.ID]
		running := slices.ContainsFunc(runs[s.ID], func(r rollout.Run) bool { return r.Order != domain.OrderHold && r.Host.Alive })
		if s.PoolID != poolID || !control.Run || s.Runtime() == "" {
			continue
		}
		if name, disk := writesTo(app, s, disks, runs[s.ID]); disk != nil {
			writers = append(writers, writer{
				Service: s, dependsOn: app.Tree.Dependencies(s.ID), flagged: control.Emergency != "", running: running,
				reason: disk.reason(name),
			})
		}
	}
	return writers
}

// writesTo finds a volume that a service may write to on one of some disks. Its instances may have others than its definition.
func writesTo(app *dao.App, s *domain.Service, disks []fillingDisk, runs []rollout.Run) (name string, disk *fillingDisk) {
	find := func(index int, names []string, current bool) bool {
		for _, name = range names {
			live, entered := app.Data.Volumes[name]
			i := slices.IndexFunc(disks, func(d fillingDisk) bool { return entered && d.holds(live.Copy) })
			if i >= 0 && (!current || !onlyReads(app, s, index, name)) {
				disk = &disks[i]
				return true
			}
		}
		return false
	}
	for _, r := range runs {
		if find(r.Index, r.Volumes.List(), r.Shape == app.Tree.Shape(s.ID, r.Index)) {
			return name, disk
		}
	}
	// A job has any number of tasks to come, and only those that have hosts count.
	for index := 0; s.HasData() && !s.EveryHost && s.JobKind == "" && index < s.MostInstances(); index++ {
		if find(index, app.Tree.VolumeNames(s.ID, index), true) {
			return name, disk
		}
	}
	return "", nil
}

func onlyReads(app *dao.App, s *domain.Service, index int, name string) bool {
	spec, err := app.Tree.Spec(s.ID, index)
	return err == nil && slices.ContainsFunc(spec.Mounts, func(m domain.Mount) bool { return m.Name == name }) &&
		!slices.ContainsFunc(spec.Mounts, func(m domain.Mount) bool { return m.Name == name && !m.ReadOnly })
}

// emergencyOrder puts the levels 1, 2 and so on first, and then the rest in the reverse of their start.
func emergencyOrder(a, b writer) int {
	last := func(level uint) uint { return cmp.Or(level, math.MaxUint) }
	if a.EmergencyShutdownLevel != 0 || b.EmergencyShutdownLevel != 0 {
		return cmp.Compare(last(a.EmergencyShutdownLevel), last(b.EmergencyShutdownLevel))
	}
	return cmp.Compare(last(b.StartLevel), last(a.StartLevel))
}

// nextToStop picks those of an application's writers whose turn it is, given how long ago the last were told to stop.
// All else that it needs is stored, so a new leader carries on.
func nextToStop(writers []writer, waited time.Duration) []writer {
	if waited < emergencyPatience && slices.ContainsFunc(writers, func(w writer) bool { return w.flagged && w.running }) {
		return nil
	}
	left := slices.DeleteFunc(slices.Clone(writers), func(w writer) bool { return w.flagged })
	if len(left) == 0 {
		return nil
	}
	first := slices.MinFunc(left, emergencyOrder)
	level := slices.DeleteFunc(left, func(w writer) bool { return emergencyOrder(w, first) != 0 })
	return slices.DeleteFunc(slices.Clone(level), func(w writer) bool {
		return w.EmergencyShutdownLevel == 0 && slices.ContainsFunc(level, func(other writer) bool { return slices.Contains(other.dependsOn, w.ID) })
	})
}
