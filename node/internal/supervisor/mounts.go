package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"serviced/node/internal/instance"
)

// place is where one of the instance's files goes.
type place struct {
	tree tree
	name string
	// volume is the name of the persistent one that it lies in, if any, and inside its path there.
	volume, inside string
}

// mountAbove finds the deepest mount that a path lies below, and the rest of the path.
func mountAbove(mounts []instance.Mounted, path string) (found *instance.Mounted, rest string) {
	for i, m := range mounts {
		if after, ok := strings.CutPrefix(below(path), below(m.ContainerPath)+"/"); ok && (found == nil || len(after) < len(rest)) {
			found, rest = &mounts[i], after
		}
	}
	return found, rest
}

// at calls write with the place of a path. For a process, no link that the command left leads out of its tree.
func (p *program) at(path string, write func(place) error) error {
	to, top := place{tree: containerTree{}, name: below(path)}, p.workDir
	if m, rest := mountAbove(p.mounts, path); m != nil && m.Name != "" {
		if m.ReadOnly {
			return fmt.Errorf("it lies in the volume %s, which is ReadOnly here: give it a path outside %s", m.Name, m.ContainerPath)
		}
		if to.volume, to.inside = m.Name, rest; p.onHost {
			top, to.name = m.Source, rest
		}
	}
	if p.onHost {
		root, err := os.OpenRoot(top)
		if err != nil {
			return err
		}
		defer root.Close()
		to.tree = root
	}
	return write(to)
}

// setUpMounts does what the engine has not: it links a process's volumes, and readies those that go with the instance.
func (p *program) setUpMounts() error {
	for _, m := range p.mounts {
		var err error
		switch {
		case p.onHost:
			err = p.mountOnHost(m)
		case m.Name == "":
			f := instance.Filling{Dir: m.ContainerPath, Owner: m.Owner, Permission: m.Permission}
			if entries, readErr := os.ReadDir(f.Dir); readErr == nil && len(entries) == 0 && below(m.InitPath) != below(f.Dir) {
				f.From = m.InitPath
			}
			err = fill(f)
		}
		if err != nil {
			return fmt.Errorf("the volume at %s: %w", m.ContainerPath, err)
		}
	}
	return nil
}

func (p *program) mountOnHost(m instance.Mounted) error {
	if above, _ := mountAbove(p.mounts, m.ContainerPath); above != nil && above.Name != "" {
		return fmt.Errorf("a process cannot have one volume inside another: give it a ContainerPath outside %s", above.ContainerPath)
	}
	return p.at(m.ContainerPath, func(to place) error {
		if m.Name != "" {
			return link(to, m.Source, false)
		}
		if err := makeDirs(to.tree, to.name); err != nil {
			return err
		}
		return fill(instance.Filling{Dir: filepath.Join(p.workDir, to.name), Owner: m.Owner, Permission: m.Permission})
	})
}

// link makes a symbolic link. It replaces another link, and a file only if told to.
func link(at place, target string, overFile bool) error {
	if err := makeDirs(at.tree, filepath.Dir(at.name)); err != nil {
		return err
	}
	old, err := at.tree.Readlink(at.name)
	switch {
	case err == nil && old == target:
		return nil
	case errors.Is(err, fs.ErrNotExist):
	case err != nil && !overFile:
		return errors.New("a file is in the way of its link, and may be data: move that, or choose another path")
	default:
		if err := at.tree.Remove(at.name); err != nil {
			return err
		}
	}
	return at.tree.Symlink(target, at.name)
}
