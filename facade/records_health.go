package facade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/await"
)

const (
	historyCheckEvery    = 5 * time.Second
	historyCheckPatience = 2 * time.Second
	// dropsMatterFor is how long dropped records are a problem. Their count stays in Stores for good.
	dropsMatterFor = time.Hour
)

// Stores says how the history fares on each master, this one first. One that does not answer has only a Problem.
func (h History) Stores(ctx context.Context) ([]api.HistoryStore, error) {
	if h.archive == nil {
		return nil, errNoHistory
	}
	others := h.otherMasters()
	stores := make([]api.HistoryStore, 1+len(others))
	stores[0] = h.ownStatus()
	h.health.note(h.store.Self().ID, stores[0], now())
	var asking sync.WaitGroup
	for i, master := range others {
		asking.Go(func() { stores[1+i] = h.peerStatus(ctx, master) })
	}
	asking.Wait()
	return stores, nil
}

// Watch keeps asking the masters how their history fares until ctx ends, so that the cluster's status never has to.
func (h History) Watch(ctx context.Context) {
	for {
		if _, err := h.Stores(ctx); err != nil {
			return // no history is kept
		}
		h.health.forgetAllBut(append(h.otherMasters(), new(h.store.Self())))
		if !await.Pause(ctx, historyCheckEvery) {
			return
		}
	}
}

func (h History) ownStatus() (status api.HistoryStore) {
	if h.archive != nil {
		status = h.archive.Status()
	}
	status.Master = h.store.Self().Name
	return status
}

func (h History) peerStatus(ctx context.Context, master *dao.Master) api.HistoryStore {
	status, err := askMaster(ctx, master, historyCheckPatience, func(ctx context.Context) (api.HistoryStore, error) {
		return h.others.HistoryStatus(ctx, master.Address)
	})
	if err != nil {
		return api.HistoryStore{Master: master.Name, Problem: "unknown: " + err.Error()}
	}
	h.health.note(master.ID, status, now())
	return status
}

// problems are those of this master's history, and the last that were heard of from the others that are up.
func (h History) problems() []api.Problem {
	if h.archive == nil {
		return nil
	}
	self, at := h.store.Self().ID, now()
	h.health.note(self, h.ownStatus(), at)
	found := h.health.of(self).problems(at)
	for _, master := range h.otherMasters() {
		if master.Up {
			found = append(found, h.health.of(master.ID).problems(at)...)
		}
	}
	return found
}

// historyHealth is the last that was heard of each master's history.
type historyHealth struct {
	mu       sync.Mutex
	byMaster map[string]archiveHealth
}

type archiveHealth struct {
	api.HistoryStore
	// droppedAt is when Dropped was last seen to rise.
	droppedAt time.Time
}

func (h *historyHealth) note(masterID string, status api.HistoryStore, at time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last, known := h.byMaster[masterID]
	if known && status.Dropped > last.Dropped {
		last.droppedAt = at
	}
	h.byMaster[masterID] = archiveHealth{HistoryStore: status, droppedAt: last.droppedAt}
}

func (h *historyHealth) of(masterID string) archiveHealth {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byMaster[masterID]
}

func (h *historyHealth) forgetAllBut(masters []*dao.Master) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.byMaster, func(id string, _ archiveHealth) bool {
		return !slices.ContainsFunc(masters, func(master *dao.Master) bool { return master.ID == id })
	})
}

func (a archiveHealth) problems(at time.Time) (found []api.Problem) {
	subject := "history on master " + a.Master
	if a.Problem != "" {
		found = append(found, api.Problem{Subject: subject, Level: domain.LevelWarning, Message: a.Problem})
	}
	if at.Sub(a.droppedAt).Abs() < dropsMatterFor {
		found = append(found, api.Problem{Subject: subject, Level: domain.LevelWarning, Message: fmt.Sprintf(
			"has dropped records in the last hour, and %d in all; see `serviced log status`", a.Dropped)})
	}
	return found
}
