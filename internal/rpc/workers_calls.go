package rpc

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"time"

	"serviced/domain"
	"serviced/internal/await"
)

const (
	pathShares      = "/v1/shares"
	pathShareReport = "/v1/share-report"
	// MaxShareReportBytes has room for the largest Metrics that a worker may send.
	MaxShareReportBytes = 2 << 20
	// sharesTimeout is well above the time for which a Dispatcher waits.
	sharesTimeout = 35 * time.Second
)

func handleShares(mux *http.ServeMux, dispatcher Dispatcher, stopping <-chan struct{}) {
	mux.Handle("POST "+pathShares, answerHost(func(ctx context.Context, hostID string, request SharesRequest) (*ShareList, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			select {
			case <-stopping:
				cancel()
			case <-ctx.Done():
			}
		}()
		list, err := dispatcher.Shares(ctx, hostID, request)
		if await.Closed(stopping) {
			return nil, domain.Errorf(domain.Unavailable, "it is shutting down")
		}
		return list, err
	}))
	mux.Handle("POST "+pathShareReport, answerUpTo(MaxShareReportBytes, func(r *http.Request, report ShareReport) (struct{}, error) {
		hostID, err := provenHost(r)
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, dispatcher.ReportShare(r.Context(), hostID, report)
	}))
}

// newPollTransport is for calls whose answer is meant to take long. Only pings can tell such a master from a frozen one.
func newPollTransport(config *tls.Config) *http.Transport {
	transport := newTransport(config)
	transport.ResponseHeaderTimeout = sharesTimeout
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: routePingAfter, PingTimeout: routePingTimeout}
	return transport
}

// Shares waits for news of the shares of one of the calling host's workers.
// It asks one master at a time, since a race would have them all wait.
func (m *Masters) Shares(ctx context.Context, request SharesRequest) (*ShareList, error) {
	var failures []string
	for _, address := range m.order() {
		list, err := callOne[ShareList](ctx, m.polls, address, pathShares, request)
		if isAnswer(err) {
			m.prefer(address)
			return list, err
		}
		failures = append(failures, fmt.Sprintf("%s: %v", address, err))
	}
	return nil, noMaster(failures)
}

// ReportShare returns once a master has stored news of a share.
func (m *Masters) ReportShare(ctx context.Context, report ShareReport) error {
	_, err := call[struct{}](ctx, m, pathShareReport, report)
	return err
}
