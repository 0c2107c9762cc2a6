package facade

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/rpc"
)

const (
	copyPatience   = 5 * time.Second
	repairPatience = 80 * time.Second
)

// offer is what one master has to recover from.
type offer struct {
	master dao.Master
	rpc.StateCopy
}

// OwnCopy tells another master of this one's copy of the state.
func (m Members) OwnCopy() rpc.StateCopy {
	own, _ := m.store.OwnCopy()
	return own
}

// PutBackOwnCopy fills ZooKeeper from this master's copy, for another that has found it to be the newest.
func (m Members) PutBackOwnCopy(ctx context.Context) error {
	ctx, cancel := repairing(ctx)
	defer cancel()
	return m.store.Recover(ctx, now())
}

// repairing outlasts a caller who hangs up, as the cluster holds back until the work is done.
func repairing(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), repairPatience)
}

// Recover fills a ZooKeeper that has come back empty or older from the newest of the masters' copies, provided that this is
// known to lack no change. If ZooKeeper has lost nothing, it only says what it would find.
func (c Cluster) Recover(ctx context.Context) (api.Result, error) { return c.putBack(ctx, false) }

// ForceRecover is Recover that makes do with a copy which may lack changes.
func (c Cluster) ForceRecover(ctx context.Context) (api.Result, error) { return c.putBack(ctx, true) }

func (c Cluster) putBack(ctx context.Context, force bool) (api.Result, error) {
	// This waits for a connection, and so for the verdict on its data.
	away := c.sync(ctx)
	if away != nil && !c.store.Holding() {
		return api.Result{}, away
	}
	best, doubts := newest(c.offers(ctx))
	found := "no master that answers has a copy of the state"
	if best != nil {
		found = fmt.Sprintf("the newest copy of the state is on master %s, from %s", best.master.Name, best.TakenAt.Format(time.RFC3339))
	}
	verdict := strings.Join(append([]string{found}, doubts...), "; ")
	switch {
	case away == nil:
		if best != nil && len(doubts) == 0 {
			verdict += ", and is current"
		}
		return api.Result{IDs: []string{}, Warnings: []string{"the masters know of nothing that ZooKeeper has lost; " + verdict}}, nil
	case best == nil:
		return api.Result{}, domain.Errorf(domain.Conflict, "%s. Restore ZooKeeper's data from a backup, or use `serviced cluster confirm`", verdict)
	case len(doubts) > 0 && !force:
		return api.Result{}, domain.Errorf(domain.Conflict, "nothing was changed: %s. Start every master that you can. "+
			"With --force that copy is used, and instances that it does not know of are stopped", verdict)
	}
	ctx, cancel := repairing(ctx)
	defer cancel()
	var err error
	if best.master.ID == c.store.Self().ID {
		err = c.store.Recover(ctx, now())
	} else {
		err = c.others.PutBack(ctx, best.master.Address)
	}
	if err != nil {
		return api.Result{}, err
	}
	return c.repaired(ctx, verdict), nil
}

// offers has this master's first. One that does not answer has only a Problem.
func (c Cluster) offers(ctx context.Context) []offer {
	ctx, cancel := context.WithTimeout(ctx, copyPatience)
	defer cancel()
	own, others := c.store.OwnCopy()
	offers := make([]offer, 1+len(others))
	offers[0] = offer{master: c.store.Self(), StateCopy: own}
	var asking sync.WaitGroup
	for i, master := range others {
		offers[1+i] = offer{master: master, StateCopy: rpc.StateCopy{Problem: "it does not answer"}}
		if c.others == nil {
			continue
		}
		asking.Go(func() {
			if theirs, err := c.others.StateCopy(ctx, master.Address); err == nil {
				offers[1+i].StateCopy = theirs
			}
		})
	}
	asking.Wait()
	return offers
}

// newest picks the best copy, if there is any, and says why it may lack changes.
func newest(offers []offer) (best *offer, doubts []string) {
	var seen dao.Position
	for i, o := range offers {
		if o.Problem != "" {
			doubts = append(doubts, fmt.Sprintf("master %s may have a newer one, but %s", o.master.Name, o.Problem))
		}
		if o.Seen.Compare(seen) > 0 {
			seen = o.Seen
		}
		if !o.TakenAt.IsZero() && (best == nil || o.Compare(best.Position) > 0) {
			best = &offers[i]
		}
	}
	switch {
	case best == nil:
	case seen.Epoch < best.Epoch:
		doubts = slices.Insert(doubts, 0, "no master remembers whether changes came after it")
	case seen.Epoch > best.Epoch:
		doubts = slices.Insert(doubts, 0, "it lacks all changes since the last recovery")
	case seen.Edits-best.Edits > 0:
		doubts = slices.Insert(doubts, 0, fmt.Sprintf("it lacks the last %d change(s)", seen.Edits-best.Edits))
	case seen.Plans-best.Plans > 0:
		doubts = slices.Insert(doubts, 0, "it lacks the leaders' last steps, so what they had just started or moved may restart")
	}
	return best, doubts
}

// Confirm accepts a coordinator that has come back empty or older, and lets leaders and hosts act on it.
func (c Cluster) Confirm(ctx context.Context) (api.Result, error) {
	if !c.store.Holding() {
		if err := c.sync(ctx); err != nil {
			return api.Result{}, err
		}
		if !slices.ContainsFunc(c.store.Hosts(), func(host *dao.Host) bool { return host.Alive && host.Report.Ahead }) {
			return api.Result{IDs: []string{}}, nil
		}
	}
	ctx, cancel := repairing(ctx)
	defer cancel()
	if err := c.store.Accept(ctx, now()); err != nil {
		return api.Result{}, err
	}
	return c.repaired(ctx), nil
}

// repaired waits, so that the caller's next request finds this master ready, and says what the cluster has now.
func (c Cluster) repaired(ctx context.Context, notes ...string) api.Result {
	if c.sync(ctx) == nil {
		notes = append(notes, fmt.Sprintf("the cluster now has %d hosts and %d applications; any other host runs on unmanaged until it joins again with a new token",
			len(c.store.Hosts()), len(c.store.Apps())))
	}
	return api.Result{IDs: []string{c.store.Cluster().ID}, Warnings: notes}
}
