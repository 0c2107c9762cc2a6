package rpc

import (
	"context"
	"net/http"
	"slices"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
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

// handleHistory serves what masters ask of each other.
func handleHistory(mux *http.ServeMux, master Master) {
	handleRecovery(mux, master)
	able, ok := master.(historian)
	if !ok {
		return
	}
	mux.Handle("POST "+pathHistorySearch, answerPeer(able.SearchOwnHistory))
	mux.Handle("POST "+pathHistoryStatus, answerPeer(func(context.Context, struct{}) (api.HistoryStore, error) {
		return able.OwnHistoryStatus(), nil
	}))
	mux.Handle("POST "+pathCatchUp, answerPeer(func(ctx context.Context, _ struct{}) (struct{}, error) {
		return struct{}{}, able.CatchUp(ctx)
	}))
}

func answerPeer[In, Out any](do func(context.Context, In) (Out, error)) http.HandlerFunc {
	return answer(func(r *http.Request, in In) (none Out, _ error) {
		if !slices.Contains(provenNames(r), MasterName) {
			return none, domain.Errorf(domain.Unauthenticated, "this call needs a master's certificate")
		}
		return do(r.Context(), in)
	})
}

// Peers is a master's client for the other masters. A failure to get any reply is Unavailable.
type Peers struct{ transport *http.Transport }

// NewPeers makes a client that shows a master's credentials.
func NewPeers(creds *pki.Credentials) *Peers {
	return &Peers{transport: newTransport(mutualTLS(creds, MasterName))}
}

// Close drops idle connections.
func (p *Peers) Close() { p.transport.CloseIdleConnections() }

// SearchHistory searches the records that one master keeps.
func (p *Peers) SearchHistory(ctx context.Context, address string, query domain.Query) ([]domain.Record, error) {
	return askPeer[[]domain.Record](ctx, p, address, pathHistorySearch, query)
}

// HistoryStatus asks one master how its history fares.
func (p *Peers) HistoryStatus(ctx context.Context, address string) (api.HistoryStore, error) {
	return askPeer[api.HistoryStore](ctx, p, address, pathHistoryStatus, struct{}{})
}

// CatchUp returns once one master has seen every change that was made before the call.
func (p *Peers) CatchUp(ctx context.Context, address string) error {
	_, err := askPeer[struct{}](ctx, p, address, pathCatchUp, struct{}{})
	return err
}

func askPeer[Out any](ctx context.Context, p *Peers, address, path string, in any) (none Out, _ error) {
	out, err := callOne[Out](ctx, p.transport, address, path, in)
	if err != nil {
		return none, err
	}
	return *out, nil
}
