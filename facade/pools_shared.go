package facade

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

const (
	mountPatience = 20 * time.Second
	maxMountCalls = 32
	maxNamedHosts = 10
)

type custodians interface {
	Custodian(hostID, address string) rpc.Custodian
}

// sharedMount marks a directory, and checks that it is one and the same on every live host of a pool.
func (p Pools) sharedMount(ctx context.Context, poolID, dir string) (mount domain.SharedMount, warnings []string, err error) {
	if !path.IsAbs(dir) || path.Clean(dir) == "/" {
		return mount, nil, domain.Errorf(domain.Invalid, "the shared mount must be a directory's absolute path, such as /mnt/volumes, not %q", dir)
	}
	agents, able := p.agents.(custodians)
	if !able {
		return mount, nil, domain.Errorf(domain.Conflict, "this master cannot have its hosts check a mount")
	}
	if err := p.sync(ctx); err != nil {
		return mount, nil, err
	}
	if p.pool(ctx, poolID) == nil {
		return mount, nil, noPool(poolID)
	}
	var live []*dao.Host
	for _, host := range p.store.Hosts() {
		switch {
		case host.PoolID != poolID || host.Gone():
		case host.Alive:
			live = append(live, host)
		default:
			warnings = append(warnings, "host "+host.Report.Name+" is away, and was not checked; it starts nothing with a shared volume until it has the mount")
		}
	}
	if len(live) == 0 {
		return mount, nil, domain.Errorf(domain.Conflict, "pool %s has no live host through which to check the mount", poolID)
	}
	ctx, cancel := context.WithTimeout(ctx, mountPatience)
	defer cancel()
	check := func(host *dao.Host, mount domain.SharedMount, mark bool) error {
		return agents.Custodian(host.ID, host.Report.Address).CheckShared(ctx, mount, mark)
	}
	mount, err = p.markOf(poolID, path.Clean(dir), func(mount domain.SharedMount, mark bool) error { return check(live[0], mount, mark) })
	if err != nil {
		return mount, nil, domain.Errorf(domain.Conflict, "nothing was changed, as host %s cannot use %s: %v", live[0].Report.Name, dir, err)
	}
	if faults := askEach(live[1:], func(host *dao.Host) error { return check(host, mount, false) }); faults != "" {
		return mount, nil, domain.Errorf(domain.Conflict, "nothing was changed, as these hosts do not see at %s what host %s does:\n%s", dir, live[0].Report.Name, faults)
	}
	return mount, warnings, nil
}

// markOf finds a mark that the cluster has made there, or else makes one. It makes none where the pool's volumes should be and are not.
func (p Pools) markOf(poolID, dir string, check func(mount domain.SharedMount, mark bool) error) (domain.SharedMount, error) {
	needed := map[domain.SharedMount]bool{}
	known := []domain.SharedMount{p.store.Pool(poolID).Shared}
	for _, h := range p.store.AllHoldings() {
		for _, live := range h.Data.Volumes {
			if live.PoolID == poolID && !needed[live.Shared] {
				needed[live.Shared], known = true, append(known, live.Shared)
			}
		}
	}
	for _, pool := range p.store.Pools() {
		known = append(known, pool.Shared)
	}
	var missing error
	for _, mount := range known {
		if mount.Path != dir {
			continue
		}
		err := check(mount, false)
		if err == nil {
			return mount, nil
		}
		if needed[mount] {
			missing = err
		}
	}
	if missing != nil {
		return domain.SharedMount{}, missing
	}
	mount := domain.SharedMount{Path: dir, Mark: pki.RandomID(16)}
	return mount, check(mount, true)
}

// askEach gives a line for each of the first hosts that fail.
func askEach(hosts []*dao.Host, ask func(*dao.Host) error) string {
	faults := make([]string, len(hosts))
	var calls errgroup.Group
	calls.SetLimit(maxMountCalls)
	for i, host := range hosts {
		calls.Go(func() error {
			if err := ask(host); err != nil {
				faults[i] = fmt.Sprintf("  %s: %v", host.Report.Name, err)
			}
			return nil
		})
	}
	_ = calls.Wait()
	if faults = slices.DeleteFunc(faults, func(fault string) bool { return fault == "" }); len(faults) > maxNamedHosts {
		faults = append(faults[:maxNamedHosts], fmt.Sprintf("  and %d more", len(faults)-maxNamedHosts))
	}
	return strings.Join(faults, "\n")
}

// poolVolume names one of a pool's volumes, if it has any.
func (p Pools) poolVolume(poolID string, matches func(domain.LiveVolume) bool) string {
	for _, h := range p.store.AllHoldings() {
		for _, name := range volumeNames(h) {
			if live := h.Data.Volumes[name]; live.PoolID == poolID && matches(live) {
				return h.Label() + ":" + name
			}
		}
	}
	return ""
}
