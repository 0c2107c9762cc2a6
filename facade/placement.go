package facade

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/scheduler"
)

// Cordon keeps new instances off a host.
func (h Hosts) Cordon(ctx context.Context, host string) (api.Result, error) {
	return h.edit(ctx, host, func(old *dao.Host, _ *api.Result) (*domain.Host, error) {
		if old.Cordoned {
			return nil, nil
		}
		record := old.Host
		record.Cordoned = true
		return &record, nil
	})
}

// Uncordon lets a host take instances again, and ends a drain. What has moved away stays away.
func (h Hosts) Uncordon(ctx context.Context, host string) (api.Result, error) {
	return h.edit(ctx, host, func(old *dao.Host, _ *api.Result) (*domain.Host, error) {
		if !old.Cordoned && !old.Draining {
			return nil, nil
		}
		record := old.Host
		record.Cordoned, record.Draining = false, false
		return &record, nil
	})
}

// Drain cordons a host and has the leader move its instances away. If it is draining already, it tells what is still to happen.
func (h Hosts) Drain(ctx context.Context, host string, request api.DryRun) (api.Outcome, error) {
	return h.plan(ctx, request.DryRun, func(tx *dao.Tx) (outcome api.Outcome, err error) {
		old, err := h.find(ctx, host)
		if err != nil {
			return outcome, err
		}
		proposed := *old
		proposed.Cordoned, proposed.Draining, proposed.UpdatedAt = true, true, now()
		if !old.Draining {
			tx.SetHost(old, proposed.Host)
		}
		if !old.Alive && len(assignments(old)) > 0 {
			outcome.Warnings = append(outcome.Warnings, fmt.Sprintf(
				"host %s is silent, so its instances move only as their OnDisconnect allows; if it is off, run `serviced host declare-gone %s`", old.Report.Name, old.ID))
		}
		outcome.Volumes = h.volumeSteps(old)
		outcome.Steps, err = scheduler.Preview(h.store, h.strategies, scheduler.Proposal{Hosts: []*dao.Host{&proposed}})
		return outcome, err
	})
}

// relabel is a host's labels after a change, in which nil removes one.
func relabel(old map[string]string, change map[string]*string) (map[string]string, error) {
	labels := map[string]string{}
	maps.Copy(labels, old)
	for _, key := range slices.Sorted(maps.Keys(change)) {
		if err := domain.ValidateLabel(key); err != nil {
			return nil, err
		}
		if key == domain.HostLabel {
			return nil, domain.Errorf(domain.Invalid, "the label %q is reserved: every host has it, with its name as the value", key)
		}
		delete(labels, key)
		if value := change[key]; value != nil {
			if err := domain.ValidateLabel(*value); err != nil {
				return nil, fmt.Errorf("the value of label %s: %w", key, err)
			}
			if key == domain.IngressLabel && *value != "true" && *value != "false" {
				return nil, domain.Errorf(domain.Invalid, "the label %s must be true or false, not %q: it chooses the hosts that serve virtual hosts and public ports", key, *value)
			}
			labels[key] = *value
		}
	}
	if len(labels) > domain.MaxLabels {
		return nil, domain.Errorf(domain.Invalid, "a host may have %d labels, and this one would have %d", domain.MaxLabels, len(labels))
	}
	return labels, nil
}

// Rebalance moves a pool's instances to where their strategies would have them.
func (p Pools) Rebalance(ctx context.Context, id string, request api.DryRun) (api.Outcome, error) {
	return p.plan(ctx, request.DryRun, func(tx *dao.Tx) (outcome api.Outcome, err error) {
		if p.pool(ctx, id) == nil {
			return outcome, noPool(id)
		}
		apps := p.store.Apps() // read first, so that a change that the moves did not allow for refuses them
		moves, err := scheduler.Rebalance(p.store, p.strategies, id)
		if err != nil {
			return outcome, err
		}
		var before, after scheduler.Proposal
		for _, app := range apps {
			if !slices.ContainsFunc(app.Services, func(s *domain.Service) bool { return len(moves[s.ID]) > 0 }) {
				continue
			}
			next := app.Copy()
			for _, service := range app.Services {
				if hostIDs := moves[service.ID]; len(hostIDs) > 0 {
					next.Controls[service.ID] = next.Controls[service.ID].Moving(hostIDs)
				}
			}
			tx.PutApp(next)
			before.Apps, after.Apps = append(before.Apps, app), append(after.Apps, next)
		}
		underWay, err := scheduler.Preview(p.store, p.strategies, before)
		if err != nil {
			return outcome, err
		}
		steps, err := scheduler.Preview(p.store, p.strategies, after)
		outcome.Steps = stepsBut(steps, underWay)
		return outcome, err
	})
}

func stepsBut(steps, others []api.Step) []api.Step {
	omit := map[api.Step]bool{}
	for _, step := range others {
		step.Reason = ""
		omit[step] = true
	}
	return slices.DeleteFunc(steps, func(step api.Step) bool {
		step.Reason = ""
		return omit[step]
	})
}

// Why explains where a service's instances are, or why they wait.
func (s Services) Why(ctx context.Context, id string) (api.Why, error) {
	if err := s.refresh(ctx); err != nil {
		return api.Why{}, err
	}
	if _, _, err := s.hosted(ctx, id); err != nil {
		return api.Why{}, err
	}
	return scheduler.Why(s.store, s.strategies, id)
}
