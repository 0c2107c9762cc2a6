package facade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"serviced/dao"
	"serviced/dao/history"
	"serviced/domain"
	"serviced/domain/api"
)

// peerSearchPatience is how long a search waits for another master.
const peerSearchPatience = 8 * time.Second

// Search gives one page of the records that match, and that the caller may see. It needs no coordinator.
func (h History) Search(ctx context.Context, query domain.Query) (api.Records, error) {
	if h.archive == nil {
		return api.Records{}, errNoHistory
	}
	if query.Limit < 0 || query.Limit > api.MaxPageRecords {
		return api.Records{}, domain.Errorf(domain.Invalid, "the limit must be from 1 to %d, not %d", api.MaxPageRecords, query.Limit)
	}
	query, visible, err := confineQuery(query, CallerOf(ctx))
	if err != nil || !visible {
		return api.Records{Records: []domain.Record{}}, err
	}
	limit := cmp.Or(query.Limit, api.DefaultPageRecords)
	query.Limit = limit + 1 // the one more tells whether there is a next page

	masters := h.holders()
	found, failures := make([][]domain.Record, len(masters)), make([]error, len(masters))
	var asking sync.WaitGroup
	for i, master := range masters {
		asking.Go(func() { found[i], failures[i] = h.searchMaster(ctx, master, query) })
	}
	asking.Wait()
	if own := failures[0]; domain.KindOf(own) == domain.Invalid || !slices.Contains(failures, nil) {
		return api.Records{}, own
	}
	page := firstPage(history.Merge(query, found...), limit)
	for i, failure := range failures {
		if failure != nil {
			page.Warnings = append(page.Warnings, fmt.Sprintf("the records on master %s are missing: %v", masters[i].Name, failure))
		}
	}
	page.Warnings = append(page.Warnings, h.unsent()...)
	return page, nil
}

// unsent warns of each master that was last heard to be stuck with records. An Elasticsearch whose disk is full
// still answers searches, as does one that only some masters can reach.
func (h History) unsent() (warnings []string) {
	stores := []api.HistoryStore{h.ownStatus()}
	for _, master := range h.otherMasters() {
		stores = append(stores, h.health.of(master.ID).HistoryStore)
	}
	for _, store := range stores {
		if store.Stuck {
			warnings = append(warnings, fmt.Sprintf("the newest records on master %s are missing: they wait for Elasticsearch; see `serviced log status`", store.Master))
		}
	}
	return warnings
}

// confineQuery keeps a query to what a caller may see, and reports whether that is anything.
func confineQuery(query domain.Query, caller domain.Caller) (_ domain.Query, visible bool, _ error) {
	if !caller.Role.Covers(domain.RoleOperator) {
		if slices.Contains(query.Kinds, domain.RecordAudit) {
			return query, false, domain.Errorf(domain.Forbidden, "the audit record needs the role %s, and %s has the role %s", domain.RoleOperator, caller, caller.Role)
		}
		if len(query.Kinds) == 0 {
			query.Kinds = []domain.RecordKind{domain.RecordEvent, domain.RecordLog}
		}
	}
	if !caller.Limited() {
		return query, true, nil
	}
	asked := query.PoolIDs
	query.PoolIDs = slices.DeleteFunc(slices.Clone(caller.Pools), func(id string) bool { return len(asked) > 0 && !slices.Contains(asked, id) })
	return query, len(query.PoolIDs) > 0, nil
}

// holders lists this master, and then those that have records which it has not.
func (h History) holders() []*dao.Master {
	masters, own := []*dao.Master{new(h.store.Self())}, h.archive.Status().Engine
	for _, master := range h.otherMasters() {
		if theirs := h.health.of(master.ID).Engine; !h.archive.Shared() || theirs != "" && theirs != own {
			masters = append(masters, master)
		}
	}
	return masters
}

func (h History) otherMasters() []*dao.Master {
	if h.others == nil {
		return nil
	}
	self := h.store.Self().ID
	return slices.DeleteFunc(h.store.Masters(), func(master *dao.Master) bool { return master.ID == self })
}

func (h History) searchMaster(ctx context.Context, master *dao.Master, query domain.Query) ([]domain.Record, error) {
	if master.ID == h.store.Self().ID {
		return h.archive.Search(ctx, query)
	}
	return askMaster(ctx, master, peerSearchPatience, func(ctx context.Context) ([]domain.Record, error) {
		return h.others.SearchHistory(ctx, master.Address, query)
	})
}

// askMaster calls another master unless it is known to be down, and words a failure as a statement about it.
func askMaster[T any](ctx context.Context, master *dao.Master, patience time.Duration, ask func(context.Context) (T, error)) (none T, _ error) {
	if !master.Up {
		return none, domain.Errorf(domain.Unavailable, "it is down")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answer, err := ask(ctx)
	if err != nil && ctx.Err() != nil {
		return none, domain.Errorf(domain.Unavailable, "it did not answer within %s", patience)
	}
	return answer, err
}

// firstPage cuts records down to a limit, and says where any more begin.
func firstPage(records []domain.Record, limit int) api.Records {
	if len(records) <= limit {
		return api.Records{Records: append([]domain.Record{}, records...)}
	}
	return api.Records{Records: records[:limit], Next: records[limit-1].Position().String()}
}

// ownHistory is what a master tells the other masters.
type ownHistory struct{ of History }

// SearchOwnHistory searches the records that this master keeps, whoever may see them.
func (o ownHistory) SearchOwnHistory(ctx context.Context, query domain.Query) ([]domain.Record, error) {
	if o.of.archive == nil {
		return nil, errNoHistory
	}
	return o.of.archive.Search(ctx, query)
}

// OwnHistoryStatus says how this master's history fares.
func (o ownHistory) OwnHistoryStatus() api.HistoryStore { return o.of.ownStatus() }

// CatchUp returns once this master has seen every change that was made before the call.
func (o ownHistory) CatchUp(ctx context.Context) error { return o.of.sync(ctx) }
