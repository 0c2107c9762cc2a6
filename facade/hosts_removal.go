package facade

import (
	"context"
	"fmt"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// farewell is how long a removal lets a live host's instances finish their requests and send their last logs, before it revokes the host.
const farewell = 10 * time.Second

// Remove has the leader move a host's instances and volumes away, and then forget the host.
// When it returns the host is revoked, unless it warns that volumes have yet to move.
func (h Hosts) Remove(ctx context.Context, host string) (api.Result, error) {
	return h.remove(ctx, host, false)
}

// ForceRemove is Remove that gives up the volumes of a host that is away.
func (h Hosts) ForceRemove(ctx context.Context, host string) (api.Result, error) {
	return h.remove(ctx, host, true)
}

// Abandon removes a host without its help. It is revoked, its instances are replaced, and its volumes are given up.
func (h Hosts) Abandon(ctx context.Context, host string) (api.Result, error) {
	result, err := h.edit(ctx, host, func(old *dao.Host, result *api.Result) (_ *domain.Host, err error) {
		away := *old
		away.Alive = false
		if result.Warnings, err = h.checkLeavable(&away, true); err != nil {
			return nil, err
		}
		if len(assignments(old)) > 0 {
			result.Warnings = append(result.Warnings, fmt.Sprintf(
				"nothing shows that the instances on host %s have stopped, and it keeps the secrets that they had; switch it off, and change those", old.Report.Name))
		}
		record := old.Host
		record.Removing, record.Revoked, record.Abandoned = true, true, true
		return &record, nil
	})
	if err == nil {
		result.Warnings = append(result.Warnings, h.spread(ctx)...)
	}
	return result, err
}

func (h Hosts) remove(ctx context.Context, host string, force bool) (api.Result, error) {
	var found *dao.Host
	var revoked bool
	result, err := h.edit(ctx, host, func(old *dao.Host, result *api.Result) (_ *domain.Host, err error) {
		if !old.Alive && !old.Gone() && hasMode(old, domain.DisconnectWait) {
			return nil, domain.Errorf(domain.Conflict, "host %s is silent, and may still run instances that must not run twice; "+
				"if it is off, run `serviced host declare-gone %s` first, and if it was stolen, add --now", old.Report.Name, old.ID)
		}
		if result.Warnings, err = h.checkLeavable(old, force); err != nil {
			return nil, err
		}
		record := old.Host
		record.Removing = true
		if !old.Alive {
			record.Revoked, record.Abandoned = old.Revoked || force || !h.holdsData(old.ID), old.Abandoned || force
		}
		found, revoked = old, record.Revoked
		return &record, nil
	})
	if err != nil {
		return result, err
	}
	if found.Alive && h.holdsVolumes(found.ID) {
		result.Warnings = append(result.Warnings, keptForData(found))
		return result, nil
	}
	ctx, cancel := context.WithTimeout(ctx, awaitPatience)
	defer cancel()
	if !revoked {
		if revoked, err = h.revokeAfterFarewell(ctx, found.ID); err != nil {
			return result, fmt.Errorf("host %s is being removed, but is not revoked yet, so run this again: %w", found.Report.Name, err)
		}
	}
	if !revoked {
		result.Warnings = append(result.Warnings, keptForData(found))
		return result, nil
	}
	result.Warnings = append(result.Warnings, h.spread(ctx)...)
	if !h.awaitForgotten(ctx, found.ID) {
		result.Warnings = append(result.Warnings, fmt.Sprintf("host %s is revoked, and stays listed until its instances are known to have stopped; "+
			"`serviced host remove --now %s` does not wait for its word", found.Report.Name, found.ID))
	}
	return result, nil
}

func keptForData(host *dao.Host) string {
	return fmt.Sprintf("host %s is NOT revoked yet: it needs its credentials to move its volumes, so leave it running, and follow that with "+
		"`serviced operation list`. If you do not trust it, `serviced host remove --now %s` revokes it and gives them up", host.Report.Name, host.ID)
}

// revokeAfterFarewell revokes a host that has not left by then, even if the caller has hung up. It spares one that holds data.
func (h Hosts) revokeAfterFarewell(ctx context.Context, hostID string) (revoked bool, err error) {
	waiting, cancel := context.WithTimeout(ctx, farewell)
	defer cancel()
	if h.awaitForgotten(waiting, hostID) {
		return true, nil
	}
	_, err = h.edit(context.WithoutCancel(ctx), hostID, func(old *dao.Host, _ *api.Result) (*domain.Host, error) {
		if revoked = !h.holdsData(hostID); !revoked {
			return nil, nil
		}
		record := old.Host
		record.Revoked = true
		return &record, nil
	})
	if domain.KindOf(err) == domain.NotFound {
		return true, nil
	}
	return revoked, err
}

func (h Hosts) awaitForgotten(ctx context.Context, hostID string) bool {
	return h.await(ctx, func() bool { return h.store.Host(hostID) == nil })
}

func (h Hosts) holdsVolumes(hostID string) bool {
	return slices.ContainsFunc(h.store.AllHoldings(), func(holdings *dao.Holdings) bool { return len(volumesOn(holdings, hostID)) > 0 })
}

// holdsData reports whether a host has a live volume, or may have or get one. A revoked host could never hand that on.
func (h Hosts) holdsData(hostID string) bool {
	if h.holdsVolumes(hostID) || len(h.store.UnreadableApps()) > 0 && len(h.store.Stock(hostID).Copies) > 0 {
		return true
	}
	return slices.ContainsFunc(h.store.AllHoldings(), func(holdings *dao.Holdings) bool {
		return slices.ContainsFunc(h.store.Agenda(holdings.ID).Queue, func(task dao.Task) bool { return slices.Contains(task.Hosts, hostID) })
	})
}
