package compose

import (
	"bytes"
	"cmp"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/compose-spec/compose-go/v2/types"

	"serviced/domain"
	"serviced/domain/template"
)

func (c *converter) volumes() {
	for i, from := range c.from.Volumes {
		at := index("volumes", i)
		switch {
		case from.Type == types.VolumeTypeBind:
			c.bind(at, from)
		case from.Type == types.VolumeTypeTmpfs:
			c.tmpfs(at, from.Target)
		case from.Type != types.VolumeTypeVolume:
			c.ignore(at, "a mount of the type "+from.Type+" is NOT made")
		case from.Source == "":
			c.to.Volumes = append(c.to.Volumes, domain.Volume{ContainerPath: from.Target, Type: "tmp", ReadOnly: from.ReadOnly})
			c.warn(c.key(at), "has no name, so its data is NOT kept when the instance is restarted or replaced: name it, as in data:%s", from.Target)
		default:
			c.to.Volumes = append(c.to.Volumes, domain.Volume{ResourcePath: template.Literal(c.volumeName(from)), ContainerPath: from.Target, ReadOnly: from.ReadOnly})
		}
	}
	for i, entry := range c.from.Tmpfs {
		target, _, _ := strings.Cut(entry, ":")
		c.tmpfs(index("tmpfs", i), target)
	}
}

// volumeName leaves out the project's name, which Compose puts before one that it makes up: here volumes belong to their application.
func (c *converter) volumeName(from types.ServiceVolumeConfig) string {
	name := c.project.Volumes[from.Source].Name
	if name == c.project.Name+"_"+from.Source {
		name = ""
	}
	if name = cmp.Or(name, from.Source); from.Volume != nil && from.Volume.Subpath != "" {
		return name + "/" + from.Volume.Subpath
	}
	return name
}

func (c *converter) tmpfs(at, target string) {
	if err := template.ValidateMountPoint(target); err != nil {
		c.ignore(at, "its path "+err.Error())
		return
	}
	c.to.Volumes = append(c.to.Volumes, domain.Volume{ContainerPath: target, Type: "tmp", Permission: "1777"})
	c.warn(c.key(at), "goes with its container, but is on the host's disk and not in memory, and takes no options")
}

// bind takes nothing from a host, as an instance may run on any.
func (c *converter) bind(at string, from types.ServiceVolumeConfig) {
	content, mode, ok := c.projectFile(from.Source)
	if !ok {
		c.warn(c.key(at), "is NOT mounted, as nothing is taken from a host, so what is written to %s is LOST when the instance is replaced: "+
			"use a named volume, as in data:%[1]s", from.Target)
		return
	}
	permissions := "0644"
	if mode&0o111 != 0 {
		permissions = "0755"
	}
	c.to.ConfigFiles[path.Clean(from.Target)] = domain.ConfigFile{Filename: template.Literal(from.Target), Content: template.Literal(content), Permissions: permissions}
	if !from.ReadOnly {
		c.warn(c.key(at), "is copied into each instance as it starts, so what is written to it is NOT kept: mark it :ro, or use a named volume")
	}
}

// projectFile reads a text file that lies in the project's directory.
func (c *converter) projectFile(name string) (content string, mode os.FileMode, ok bool) {
	if c.upload != nil {
		return "", 0, false
	}
	dir, err := filepath.EvalSymlinks(c.project.WorkingDir)
	if err != nil || filepath.Dir(dir) == dir {
		return "", 0, false
	}
	if name, err = filepath.EvalSymlinks(name); err != nil || !strings.HasPrefix(name, dir+string(filepath.Separator)) {
		return "", 0, false
	}
	text, err := c.readFile(name)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return "", 0, false
	}
	info, err := os.Stat(name)
	if err != nil {
		return "", 0, false
	}
	return string(text), info.Mode(), true
}

// volumeDrivers warns of the volumes that are to be anywhere but on a host's disk.
func (r *reader) volumeDrivers(p *project) {
	for _, name := range keysOf(p.Volumes) {
		volume := p.Volumes[name]
		if volume.Driver != "" && volume.Driver != "local" {
			r.warn("volumes."+name+".driver", "is ignored: %s", ownVolume)
		}
		if volume.External {
			r.warn("volumes."+name+".external", "is ignored: %s", ownVolume)
		}
	}
}
