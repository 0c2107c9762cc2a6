package legacy

import (
	"slices"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

// The bits of a pool's Permissions.
const (
	permitAdmin = 1 << iota
	permitDFS
)

// onlyRealm stands for the label that pools do not have here.
const onlyRealm = "default"

// PoolSummary is a pool as /api/v2 gives it.
type PoolSummary struct {
	ID, Description                  string
	CoreCapacity                     int64
	MemoryCapacity, MemoryCommitment domain.Bytes
	ConnectionTimeout                int64
	Permissions                      uint
	CreatedAt, UpdatedAt             time.Time
}

// Pool is a whole pool.
type Pool struct {
	PoolSummary
	Realm                  string
	VirtualIPs             []VirtualIP
	CoreLimit, MemoryLimit int64
}

// VirtualIP is one with its pool.
type VirtualIP struct {
	PoolID string
	domain.VirtualIP
}

// NewPoolSummary converts a pool.
func NewPoolSummary(p api.Pool) PoolSummary {
	summary := PoolSummary{
		ID: p.ID, Description: p.Description, CoreCapacity: p.Capacity.Millicores / 1000, MemoryCapacity: p.Capacity.Memory,
		MemoryCommitment: p.Committed.Memory, ConnectionTimeout: p.ConnectionTimeout, CreatedAt: p.CreatedAt, UpdatedAt: p.UpdatedAt,
	}
	if p.Permissions.Admin {
		summary.Permissions |= permitAdmin
	}
	if p.Permissions.DFS {
		summary.Permissions |= permitDFS
	}
	return summary
}

// NewPool converts a pool.
func NewPool(p api.Pool) Pool {
	virtual := Map(p.VirtualIPs, func(ip domain.VirtualIP) VirtualIP { return VirtualIP{p.ID, ip} })
	return Pool{PoolSummary: NewPoolSummary(p), Realm: onlyRealm, VirtualIPs: virtual}
}

// PoolIPs is the reply of /pools/ID/ips.
type PoolIPs struct {
	PoolID     string
	HostIPs    []HostIP
	VirtualIPs []VirtualIP
}

// NewPoolIPs converts a pool's addresses.
func NewPoolIPs(p api.Pool, addresses []api.PoolIP) PoolIPs {
	return PoolIPs{p.ID, hostIPs(addresses), NewPool(p).VirtualIPs}
}

// PoolEdit is what is read of a pool that is added or sent back. What it leaves out stays as it is.
type PoolEdit struct {
	ID, Realm              string
	Description            *string
	ConnectionTimeout      *int64
	Permissions            *uint
	VirtualIPs             []domain.VirtualIP
	CoreLimit, MemoryLimit int64
}

// Change is what it asks for.
func (e PoolEdit) Change() api.PoolChange {
	change := api.PoolChange{Description: e.Description, ConnectionTimeout: e.ConnectionTimeout}
	if bits := e.Permissions; bits != nil {
		change.Permissions = api.PermissionChange{Admin: new(*bits&permitAdmin != 0), DFS: new(*bits&permitDFS != 0)}
	}
	return change
}

// Addition is what it asks for of a new pool.
func (e PoolEdit) Addition() api.NewPool { return api.NewPool{ID: e.ID, PoolChange: e.Change()} }

// Check refuses what Change cannot do to a pool, and warns of what it leaves out.
func (e PoolEdit) Check(stored domain.Pool) (warnings []string, err error) {
	switch {
	case e.ID != "" && e.ID != stored.ID:
		return nil, invalid("a pool's ID cannot be changed from %q to %q", stored.ID, e.ID)
	case e.Permissions != nil && *e.Permissions > permitAdmin|permitDFS:
		return nil, invalid("Permissions must be 0, 1 (admin), 2 (DFS) or 3 (both), not %d", *e.Permissions)
	case e.VirtualIPs != nil && !slices.Equal(e.VirtualIPs, stored.VirtualIPs):
		return nil, invalid("VirtualIPs are changed one at a time, by PUT /pools/ID/virtualip and DELETE /pools/ID/virtualip/IP")
	}
	if e.Realm != "" && e.Realm != onlyRealm {
		warnings = append(warnings, "Realm is not kept: pools have none here")
	}
	if e.CoreLimit != 0 || e.MemoryLimit != 0 {
		warnings = append(warnings, "CoreLimit and MemoryLimit are not kept: a pool is bounded by its MemoryRatio, CPURatio and AppQuota")
	}
	return warnings, nil
}
