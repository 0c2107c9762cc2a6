package facade

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
)

// spreadPatience is how long a revocation waits for a master that does not answer.
const spreadPatience = 3 * time.Second

// spread returns once every master obeys what has just been revoked, and warns of those that may not.
func (s state) spread(ctx context.Context) (warnings []string) {
	ctx, cancel := context.WithTimeout(ctx, spreadPatience)
	defer cancel()
	masters := s.store.Masters()
	behind := make([]bool, len(masters))
	var asking sync.WaitGroup
	for i, master := range masters {
		switch {
		case master.ID == s.store.Self().ID:
			asking.Go(func() { behind[i] = s.store.Sync(ctx) != nil })
		case !master.Up || s.others == nil:
			behind[i] = true
		default:
			asking.Go(func() { behind[i] = s.others.CatchUp(ctx, master.Address) != nil })
		}
	}
	asking.Wait()
	for i, master := range masters {
		if behind[i] {
			warnings = append(warnings, fmt.Sprintf(
				"master %s has not confirmed this; if it runs but is cut off from the coordinator, it goes by the old rights until it is back", master.Name))
		}
	}
	return warnings
}

// checkStanding refuses a change whose caller has lost their credential or their rights since the request was let in.
func (s state) checkStanding(ctx context.Context) error {
	was := CallerOf(ctx)
	if was.Ticket == "" {
		return nil
	}
	return Access{state: s}.lapse(was)
}

// AdmitHost refuses a host that is not a member. The context that it gives ends once the host stops being one.
func (m Members) AdmitHost(ctx context.Context, hostID string) (context.Context, context.CancelCauseFunc, error) {
	if !m.store.IsMember(hostID) {
		// This master may be behind the one that admitted it.
		switch stale, err := m.store.Refresh(ctx); {
		case err != nil:
			return nil, nil, err
		case m.store.IsMember(hostID):
		case stale != "":
			return nil, nil, domain.Errorf(domain.Unavailable, "cannot tell whether host %s is a member: %s", hostID, stale)
		case slices.Contains(m.store.UnreadableHosts(), hostID):
			return nil, nil, domain.Errorf(domain.Unavailable, "the record of host %s cannot be read; see `serviced status`", hostID)
		default:
			return nil, nil, notMember(hostID)
		}
	}
	ctx, end := m.whileMember(ctx, hostID)
	return ctx, end, nil
}

func notMember(hostID string) error {
	return domain.Errorf(domain.NotFound, "host %s is not a member of the cluster", hostID)
}

// whileMember returns a context that ends once a host is removed or revoked.
func (s state) whileMember(ctx context.Context, hostID string) (context.Context, context.CancelCauseFunc) {
	ctx, end := context.WithCancelCause(ctx)
	go func() {
		changed, stop := s.store.WatchHost(hostID)
		defer stop()
		for s.store.IsMember(hostID) {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
		end(notMember(hostID))
	}()
	return ctx, end
}

// logsOn opens an instance's output, which ends with its host's membership.
func (in Instances) logsOn(ctx context.Context, host *dao.Host, key string, options domain.LogOptions) (io.ReadCloser, error) {
	ctx, end := in.whileMember(ctx, host.ID)
	stream, err := in.agents.Logs(ctx, host.ID, host.Report.Address, key, options)
	if err != nil {
		end(nil)
		return nil, err
	}
	return endingStream{stream, end}, nil
}

type endingStream struct {
	io.ReadCloser
	end context.CancelCauseFunc
}

func (s endingStream) Close() error {
	defer s.end(nil)
	return s.ReadCloser.Close()
}
