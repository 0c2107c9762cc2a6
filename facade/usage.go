package facade

import (
	"context"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/usage"
)

// maxFigure is beyond any machine's millicores or bytes, and keeps sums over a cluster from overflowing.
const maxFigure = 1 << 48

// Usage is measured use over time, as far as hosts have told this master since it started.
// A span is "1h", "24h", or empty for the first.
type Usage struct{ state }

// Cluster gives the use of all the hosts in the caller's pools.
func (u Usage) Cluster(ctx context.Context, span string) (api.Series, error) {
	return u.series(ctx, usage.Pool, span, func(caller domain.Caller) (ids []string, _ error) {
		for _, pool := range u.store.Pools() {
			if caller.Reaches(pool.ID) {
				ids = append(ids, pool.ID)
			}
		}
		return ids, nil
	})
}

// Pool gives the use of a pool's hosts.
func (u Usage) Pool(ctx context.Context, id, span string) (api.Series, error) {
	return u.series(ctx, usage.Pool, span, func(domain.Caller) ([]string, error) {
		if u.pool(ctx, id) == nil {
			return nil, noPool(id)
		}
		return []string{id}, nil
	})
}

// Host gives the use of a host, which is named by ID or by a name that only it has.
func (u Usage) Host(ctx context.Context, name, span string) (api.Series, error) {
	return u.series(ctx, usage.Host, span, func(domain.Caller) ([]string, error) {
		host, err := Hosts{state: u.state}.find(ctx, name)
		if err != nil {
			return nil, err
		}
		return []string{host.ID}, nil
	})
}

// Service gives the use of the instances of a service and its descendants.
func (u Usage) Service(ctx context.Context, id, span string) (api.Series, error) {
	return u.series(ctx, usage.Service, span, func(caller domain.Caller) (ids []string, _ error) {
		app, _, err := u.hosted(ctx, id)
		if err != nil {
			return nil, err
		}
		for _, service := range app.Subtree(id) {
			if caller.Reaches(service.PoolID) {
				ids = append(ids, service.ID)
			}
		}
		if len(ids) == 0 {
			return nil, domain.Errorf(domain.NotFound, "service %q not found", id)
		}
		return ids, nil
	})
}

func (u Usage) series(ctx context.Context, kind usage.Kind, spanText string, find func(domain.Caller) ([]string, error)) (api.Series, error) {
	span, err := usage.ParseSpan(spanText)
	if err != nil {
		return api.Series{}, err
	}
	if err := u.refresh(ctx); err != nil {
		return api.Series{}, err
	}
	ids, err := find(CallerOf(ctx))
	if err != nil {
		return api.Series{}, err
	}
	return u.store.Usage().Series(kind, ids, span, time.Now()), nil
}

// NoteUsage takes a host's measurement of itself, and of those instances that are assigned to it.
// It goes by the cache as it is, so that it costs the coordinator nothing and works without it.
func (m Members) NoteUsage(hostID string, measured domain.Measurement) error {
	host := m.store.Host(hostID)
	if host == nil {
		return domain.Errorf(domain.NotFound, "host %s is not a member of the cluster, as far as this master knows", hostID)
	}
	if !plausible(measured.Host) {
		return domain.Errorf(domain.Invalid, "no host can use %d millicores and %d bytes", measured.Host.Millicores, int64(measured.Host.Memory))
	}
	entry := usage.Entry{PoolID: host.PoolID, Host: measured.Host, Instances: map[string]usage.Instance{}}
	for _, a := range assignments(host) {
		key := a.Key()
		if used, ok := measured.Instances[key]; ok && plausible(used) {
			entry.Instances[key] = usage.Instance{ServiceID: a.Service, Usage: used, Passing: a.Once}
		}
	}
	if !measured.SentAt.IsZero() {
		m.store.NoteClock(hostID, measured.SentAt)
	}
	m.store.Usage().Note(hostID, entry, time.Now())
	return nil
}

func plausible(u domain.Usage) bool {
	return u.Millicores >= 0 && u.Millicores <= maxFigure && u.Memory >= 0 && u.Memory <= maxFigure
}

// latestUse is the figures that are fresh at one time.
type latestUse struct {
	book *usage.Book
	at   time.Time
}

func useNow(store *dao.Store) latestUse { return latestUse{store.Usage(), time.Now()} }

func (u latestUse) host(id string) *domain.Usage { return u.book.Host(id, u.at) }

func (u latestUse) instance(hostID, key string) *domain.Usage {
	return u.book.Instance(hostID, key, u.at)
}

// usedBy is nil if none of the instances has been measured lately.
func usedBy(instances []instance) *domain.Usage {
	var sum domain.Usage
	measured := false
	for i := range instances {
		if used := instances[i].Used; used != nil {
			sum, measured = sum.Plus(*used), true
		}
	}
	if !measured {
		return nil
	}
	return &sum
}
