package template

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"serviced/domain"
)

const (
	maxVolumeName = 200
	maxVolumes    = 64
)

// reservedPaths are those in a container that the engine or the agent fills.
var reservedPaths = []string{"/.serviced", "/proc", "/sys", "/dev", "/run/secrets"}

// volumeName gives every spelling of a ResourcePath one name.
func volumeName(resourcePath string) string { return cmp.Or(path.Clean("/" + resourcePath)[1:], ".") }

func volumeText(at *place, s *domain.Settings, i int) text {
	return text{at: at.field("Volumes").item(i).field("ResourcePath"), source: s.Volumes[i].ResourcePath, rule: func(result string) error {
		if length := len(volumeName(result)); length > maxVolumeName {
			return fmt.Errorf("must be at most %d bytes long, not %d", maxVolumeName, length)
		}
		return staysInside(result)
	}}
}

func (r *renderer) mounts() (mounts []domain.Mount) {
	for i, volume := range r.dot.Volumes {
		mount := domain.Mount{ContainerPath: path.Clean(volume.ContainerPath), Owner: volume.Owner, Permission: volume.Permission, ReadOnly: volume.ReadOnly}
		if volume.Persistent() {
			mount.Name = volumeName(r.one(volumeText(r.at, &r.dot.Settings, i)))
		}
		if from := path.Clean(volume.InitContainerPath); volume.InitContainerPath != "" && from != mount.ContainerPath {
			mount.InitPath = from
		}
		mounts = append(mounts, mount)
	}
	return mounts
}

// VolumeNames lists the volumes that keep an instance's data, in order. It is empty if their paths cannot be evaluated.
// The result must not be changed.
func (t *Tree) VolumeNames(serviceID string, index int) []string {
	if s := t.byID[serviceID]; s == nil || s.Runtime() == "" || !s.HasData() {
		return nil
	}
	for _, key := range [...]instance{{serviceID, anyIndex}, {serviceID, index}} {
		if known, ok := t.volumes.Load(key); ok {
			names, _ := known.([]string)
			return names
		}
	}
	r, err := t.renderer(serviceID, index)
	if err != nil {
		return nil
	}
	var names []string
	for _, mount := range r.mounts() {
		if mount.Name != "" && r.err() == nil {
			names = append(names, mount.Name)
		}
	}
	slices.Sort(names)
	names = slices.Clip(slices.Compact(names))
	if !r.varies {
		index = anyIndex
	}
	t.volumes.Store(instance{serviceID, index}, names)
	return names
}

func (v *validator) volumes(at *place, volumes []domain.Volume) {
	if len(volumes) > maxVolumes {
		v.fault(at, "may list at most %d volumes, not %d", maxVolumes, len(volumes))
	}
	taken := map[string]int{}
	for i, volume := range volumes {
		at, target := at.item(i), path.Clean(volume.ContainerPath)
		v.account(at.field("Owner"), volume.Owner)
		v.mode(at.field("Permission"), volume.Permission)
		if err := ValidateMountPoint(volume.ContainerPath); err != nil {
			v.fault(at.field("ContainerPath"), "%v", err)
		} else if other, twice := taken[target]; twice {
			v.fault(at.field("ContainerPath"), "%s is also that of Volumes[%d]", quote(target), other)
		}
		taken[target] = i
		if err := validDirectory(volume.InitContainerPath); volume.InitContainerPath != "" && err != nil {
			v.fault(at.field("InitContainerPath"), "%v", err)
		}
		if !volume.Persistent() && volume.Type != "tmp" {
			v.warn(at.field("Type"), "%s is not dfs, so the volume is like tmp: its data is NOT kept when the instance is replaced", quote(volume.Type))
		}
	}
}

func validDirectory(dir string) error {
	if !path.IsAbs(dir) || path.Clean(dir) == "/" {
		return fmt.Errorf("must be the absolute path of a directory below /, such as /var/lib/app, not %s", quote(dir))
	}
	return staysInside(dir)
}

// ValidateMountPoint checks that a volume can be mounted at a path of a container.
func ValidateMountPoint(dir string) error {
	if err := validDirectory(dir); err != nil {
		return err
	}
	for _, reserved := range reservedPaths {
		if dir = path.Clean(dir); dir == reserved || strings.HasPrefix(dir, reserved+"/") {
			return fmt.Errorf("may not be %s or lie within it, as %s does", reserved, quote(dir))
		}
	}
	return nil
}

// adviseOnData warns of what an application's volumes and policies can hardly be meant to do.
func (t *Tree) adviseOnData(r *report, placeOf func(*domain.Service) *place) {
	type volume struct{ rootID, name string }
	known := map[volume]bool{}
	for i := range t.services {
		s := &t.services[i]
		for _, name := range t.VolumeNames(s.ID, 0) {
			known[volume{t.rootOf(s).ID, name}] = true
		}
	}
	for i := range t.services {
		s := &t.services[i]
		adviseOnPolicy(r, placeOf(s), s)
		for _, name := range t.VolumeNames(s.ID, 0) {
			at := placeOf(s).field("Volumes")
			for outer := name; outer != "."; {
				if outer = path.Dir(outer); known[volume{t.rootOf(s).ID, outer}] {
					r.warn(at, "%s lies within %s, but each volume is a directory of its own: neither shows the other's files", quote(name), quote(outer))
					break
				}
			}
			if (s.MostInstances() > 1 || s.EveryHost) && slices.Contains(t.VolumeNames(s.ID, 1), name) {
				r.warn(at, "all instances share %s, so they all run on one host unless the pool has a shared mount; "+
					"{{.InstanceID}} in the ResourcePath gives each its own", quote(name))
			}
		}
	}
}
