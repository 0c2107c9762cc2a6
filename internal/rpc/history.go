package rpc

import (
	"context"
	"net/http"

	"serviced/domain"
	"serviced/domain/api"
)

const (
	pathHistorySearch = "/v1/history/search"
	pathHistoryStatus = "/v1/history/status"
	pathCatchUp       = "/v1/catch-up"
)

// historian is a Master that tells other masters of its own part of the history.
type historian interface {
	SearchOwnHistory(ctx context.Context, query domain.Query) ([]domain.Record, error)
	OwnHistoryStatus() api.HistoryStore
	CatchUp(ctx context.Context) error
}

func handleHistory(mux *http.ServeMux, master Master) {
	able, ok := master.(historian)
	if !ok {
		return
	}
	mux.Handle("POST "+pathHistorySearch, answerMaster(able.SearchOwnHistory))
	mux.Handle("POST "+pathHistoryStatus, answerMaster(func(context.Context, struct{}) (api.HistoryStore, error) {
		return able.OwnHistoryStatus(), nil
	}))
	mux.Handle("POST "+pathCatchUp, answerMaster(func(ctx context.Context, _ struct{}) (struct{}, error) {
		return struct{}{}, able.CatchUp(ctx)
	}))
}

// SearchHistory searches the records that one master keeps.
func (p *Peers) SearchHistory(ctx context.Context, address string, query domain.Query) ([]domain.Record, error) {
	return askOne[[]domain.Record](ctx, p.transport, address, pathHistorySearch, query)
}

// HistoryStatus asks one master how its history fares.
func (p *Peers) HistoryStatus(ctx context.Context, address string) (api.HistoryStore, error) {
	return askOne[api.HistoryStore](ctx, p.transport, address, pathHistoryStatus, struct{}{})
}

// CatchUp returns once one master has seen every change that was made before the call.
func (p *Peers) CatchUp(ctx context.Context, address string) error {
	_, err := askOne[struct{}](ctx, p.transport, address, pathCatchUp, struct{}{})
	return err
}
