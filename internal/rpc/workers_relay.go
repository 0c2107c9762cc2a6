package rpc

import (
	"context"
	"net"
	"net/http"
)

// Relay is a Dispatcher as a host sees it. Masters is one, and a supervisor has another that leads to it through the agent.
// A supervisor outlives upgrades of its agent, so the fields of these calls may be added to but never change meaning.
type Relay interface {
	Shares(ctx context.Context, request SharesRequest) (*ShareList, error)
	ReportShare(ctx context.Context, report ShareReport) error
}

// RelayHandler passes on the calls of one instance's supervisor, which can speak only for the assignment with that key.
func RelayHandler(key string, masters Relay) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+pathShares, answer(func(r *http.Request, request SharesRequest) (*ShareList, error) {
		request.Worker.HostID, request.Worker.Key = "", key
		return masters.Shares(r.Context(), request)
	}))
	mux.Handle("POST "+pathShareReport, answerUpTo(MaxShareReportBytes, func(r *http.Request, report ShareReport) (struct{}, error) {
		report.Worker.HostID, report.Worker.Key = "", key
		return struct{}{}, masters.ReportShare(r.Context(), report)
	}))
	return mux
}

// NewRelay calls a RelayHandler over the connections that dial makes. It keeps none open between calls.
func NewRelay(dial func(context.Context) (net.Conn, error)) Relay {
	return relay{&http.Transport{
		// The connection is taken as it is, with no handshake.
		DialTLSContext:    func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableKeepAlives: true,
	}}
}

type relay struct{ transport *http.Transport }

// relayName stands in for an address.
const relayName = "agent"

func (r relay) Shares(ctx context.Context, request SharesRequest) (*ShareList, error) {
	return callOne[ShareList](ctx, r.transport, relayName, pathShares, request)
}

func (r relay) ReportShare(ctx context.Context, report ShareReport) error {
	_, err := callOne[struct{}](ctx, r.transport, relayName, pathShareReport, report)
	return err
}
