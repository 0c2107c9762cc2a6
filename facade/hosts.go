package facade

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// Hosts manages hosts, which are named by ID or by a name that only one has.
type Hosts struct {
	state
	embedded bool
}

func (h Hosts) find(ctx context.Context, host string) (*dao.Host, error) {
	return pick("host", host, h.hosts(ctx), hostIdentity)
}

func hostIdentity(host *dao.Host) (id, name string) { return host.ID, host.Report.Name }

// List gives every host.
func (h Hosts) List(ctx context.Context) ([]api.Host, error) {
	if err := h.refresh(ctx); err != nil {
		return nil, err
	}
	return within(ctx, h.withVolumes(describeHosts(h.store.Hosts())...), func(host api.Host) string { return host.PoolID }), nil
}

// Get gives one host.
func (h Hosts) Get(ctx context.Context, host string) (api.Host, error) {
	if err := h.refresh(ctx); err != nil {
		return api.Host{}, err
	}
	found, err := h.find(ctx, host)
	if err != nil {
		return api.Host{}, err
	}
	return h.withVolumes(describeHost(found, findSuccessors(h.store.Hosts())))[0], nil
}

// edit changes a host's record. The function returns nil to leave it as it is.
func (h Hosts) edit(ctx context.Context, host string, change func(*dao.Host, *api.Result) (*domain.Host, error)) (api.Result, error) {
	return h.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		if err := h.sync(ctx); err != nil {
			return err
		}
		old, err := h.find(ctx, host)
		if err != nil {
			return err
		}
		record, err := change(old, result)
		if err != nil || record == nil {
			return err
		}
		record.UpdatedAt = now()
		tx.SetHost(old, *record)
		result.IDs = append(result.IDs, old.ID)
		return nil
	})
}

// Change alters a host's settings.
func (h Hosts) Change(ctx context.Context, host string, change api.HostChange) (api.Result, error) {
	return h.edit(ctx, host, func(old *dao.Host, result *api.Result) (*domain.Host, error) {
		record := old.Host
		if set(&record.Name, change.Name); change.Name != nil {
			if err := domain.ValidateName("host name", record.Name); err != nil {
				return nil, err
			}
		}
		set(&record.RAMLimit, change.RAMLimit)
		memory, err := domain.LimitMemory(record.RAMLimit, old.Report.Memory)
		if err != nil {
			return nil, err
		}
		if record.Labels, err = relabel(old.Labels, change.Labels); err != nil {
			return nil, err
		}
		if record.Taints, result.Warnings, err = h.retaint(old, change); err != nil {
			return nil, err
		}
		if record.RAMLimit == old.RAMLimit {
			if record.Name == old.Name && maps.Equal(record.Labels, old.Labels) && slices.Equal(record.Taints, old.Taints) {
				return nil, nil
			}
			return &record, nil
		}
		if doubt := domain.Size(record.RAMLimit).Doubt(); doubt != "" {
			result.Warnings = append(result.Warnings, doubt)
		}
		if asked := domain.Size(record.RAMLimit).Bytes(); asked > old.Report.Memory && !old.Unregistered {
			result.Warnings = append(result.Warnings, fmt.Sprintf("host %s has only %s, so that is its limit", old.Report.Name, old.Report.Memory))
		}
		if committed := describeHost(old, findSuccessors(h.store.Hosts())).Committed.Memory; committed > memory {
			result.Warnings = append(result.Warnings, fmt.Sprintf(
				"the instances on host %s request %s already; they stay until they are restarted", old.Report.Name, committed))
		}
		return &record, nil
	})
}

// DeclareGone is the operator's word that nothing runs on a silent host, so that its instances may start elsewhere.
func (h Hosts) DeclareGone(ctx context.Context, host string) (api.Result, error) {
	return h.edit(ctx, host, func(old *dao.Host, result *api.Result) (*domain.Host, error) {
		// A return's report can reach the cache before its session does, and a declaration that named it would not lapse.
		if err := h.sync(ctx); err != nil {
			return nil, err
		}
		if latest := h.store.Host(old.ID); old.Alive || (latest != nil && latest.Alive) {
			return nil, domain.Errorf(domain.Conflict, "host %s is not silent; to move its instances away for good, use `serviced host remove`", old.Report.Name)
		}
		if old.Gone() {
			return nil, nil
		}
		if hasMode(old, domain.DisconnectFence) {
			result.Warnings = append(result.Warnings, "its fenced instances are still replaced only once their leases have lapsed")
		}
		return new(old.DeclaredGone()), nil
	})
}

func hasMode(host *dao.Host, mode domain.OnDisconnect) bool {
	return slices.ContainsFunc(assignments(host), func(a domain.Assignment) bool { return a.OnDisconnect == mode })
}
