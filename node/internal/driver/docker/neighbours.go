package docker

import (
	"context"
	"regexp"
	"slices"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
)

// hostIDPattern keeps a label that anyone can set out of the command that operators are given.
var hostIDPattern = regexp.MustCompile(`^[0-9a-z-]{1,64}$`)

// Neighbours implements driver.Shared.
func (d *Driver) Neighbours(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if err := d.agree(ctx); err != nil {
		return nil, err
	}
	found, err := d.api().ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", labelCluster+"="+d.clusterID))})
	var ids []string
	for _, c := range found {
		if id := c.Labels[labelHost]; id != d.hostID && hostIDPattern.MatchString(id) && mountsStatus(c.Mounts) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}
