package images

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"

	"serviced/domain"
)

const (
	// labelSavedBy names the host on the container of a saved shell, and labelSaved holds its note.
	labelSavedBy = "serviced.saved.by"
	labelSaved   = "serviced.saved"

	maxSavedShells = 5
	savedShellLife = 7 * 24 * time.Hour
	changeTimeout  = 2 * time.Minute
)

// Shells is the containers that one host keeps of shells.
type Shells struct{ ClusterID, HostID string }

// note is what a saved container says of itself.
type note struct {
	Name, ServiceID, Path, Image, Base string
	// At is finer than the time that the engine lists.
	At time.Time
	// Written are the paths that the supervisor wrote, which are no part of the operator's change.
	Written []string
}

type savedShell struct {
	domain.SavedShell
	written []string
	// engineBase is what the engine calls Base.
	engineBase string
}

func (s Shells) owner() string { return s.ClusterID + "/" + s.HostID }

// Labels make a container of that spec and image one of them.
func (s Shells) Labels(spec *domain.InstanceSpec, imageID string) map[string]string {
	n := note{Name: spec.Shell.SaveAs, ServiceID: spec.ServiceID, Path: spec.Path, Image: spec.Image, Base: imageID, At: time.Now().UTC()}
	for _, file := range spec.Files {
		n.Written = append(n.Written, path.Clean("/"+file.Filename))
	}
	for _, secret := range spec.Secrets {
		if secret.File != "" {
			n.Written = append(n.Written, path.Clean("/"+secret.File))
		}
	}
	text, _ := json.Marshal(n) //nolint:errchkjson // text and the present time always encode
	return map[string]string{labelSavedBy: s.owner(), labelSaved: string(text)}
}

// Holds reports whether a container with those labels is one of them.
func (s Shells) Holds(labels map[string]string) bool { return labels[labelSavedBy] == s.owner() }

// List includes those that still run. The newest comes first.
func (s Shells) List(ctx context.Context) ([]domain.SavedShell, error) {
	found, err := s.list(ctx)
	shells := make([]domain.SavedShell, len(found))
	for i := range found {
		shells[i] = found[i].SavedShell
	}
	return shells, err
}

func (s Shells) list(ctx context.Context) (shells []savedShell, err error) {
	api, err := connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	found, err := api.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", labelSavedBy+"="+s.owner()))})
	if err != nil {
		return nil, fmt.Errorf("list the saved shells: %w", err)
	}
	for _, c := range found {
		var n note
		// A container of an image that was made with `docker commit` inherits the labels, but not the mounts.
		ours := slices.ContainsFunc(c.Mounts, func(m container.MountPoint) bool { return within(m.Destination, ownDir) })
		if ours && json.Unmarshal([]byte(c.Labels[labelSaved]), &n) == nil {
			shells = append(shells, savedShell{written: n.Written, engineBase: c.ImageID, SavedShell: domain.SavedShell{
				Name: n.Name, ContainerID: c.ID, ServiceID: n.ServiceID, Path: n.Path, Image: n.Image, Base: n.Base, CreatedAt: n.At,
				Running: c.State != container.StateExited && c.State != container.StateDead,
			}})
		}
	}
	slices.SortFunc(shells, func(a, b savedShell) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return shells, nil
}

func (s Shells) stopped(ctx context.Context, containerID string) (savedShell, error) {
	shells, err := s.list(ctx)
	switch i := slices.IndexFunc(shells, func(shell savedShell) bool { return shell.ContainerID == containerID }); {
	case err != nil:
		return savedShell{}, err
	case i < 0:
		return savedShell{}, domain.Errorf(domain.NotFound, "the container %s is no saved shell of this host", domain.ShortImageID(containerID))
	case shells[i].Running:
		return savedShell{}, domain.Errorf(domain.Conflict, "the shell %s still runs; leave it first", shells[i].Name)
	default:
		return shells[i], nil
	}
}

// Drop removes one that has stopped.
func (s Shells) Drop(ctx context.Context, containerID string) error {
	if _, err := s.stopped(ctx, containerID); err != nil {
		return err
	}
	return remove(ctx, containerID)
}

// Sweep removes those that are too old or too many, or whose names have been used again.
func (s Shells) Sweep(ctx context.Context) error {
	shells, err := s.List(ctx)
	for _, id := range surplus(shells, time.Now()) {
		err = errors.Join(err, remove(ctx, id))
	}
	return err
}

// surplus takes shells with the newest first.
func surplus(shells []domain.SavedShell, now time.Time) (containerIDs []string) {
	kept := map[[2]string]bool{}
	for _, shell := range shells {
		switch name := [2]string{shell.ServiceID, shell.Name}; {
		case shell.Running:
		case kept[name], len(kept) >= maxSavedShells, now.Sub(shell.CreatedAt) > savedShellLife:
			containerIDs = append(containerIDs, shell.ContainerID)
		default:
			kept[name] = true
		}
	}
	return containerIDs
}

func remove(ctx context.Context, containerID string) error {
	api, err := connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	err = api.ContainerRemove(ctx, containerID, container.RemoveOptions{RemoveVolumes: true})
	if err != nil && !cerrdefs.IsNotFound(err) && !cerrdefs.IsConflict(err) {
		return fmt.Errorf("remove a saved shell: %w", err)
	}
	return nil
}
