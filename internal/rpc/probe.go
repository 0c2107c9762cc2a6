package rpc

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"serviced/domain"
)

const (
	pathProbe = "/v1/probe"
	// probeTimeout allows for endpoints that each time out.
	probeTimeout  = 30 * time.Second
	maxProbeBytes = 4 << 20
)

// prober is an Agent that tries its instances' endpoints.
type prober interface {
	Probe(ctx context.Context, key string) ([]domain.Finding, error)
}

type probeRequest struct{ Key string }

func probeHandler(agent Agent) http.HandlerFunc {
	return answer(func(r *http.Request, in probeRequest) ([]domain.Finding, error) {
		able, ok := agent.(prober)
		if !ok {
			return nil, domain.Errorf(domain.Conflict, "this host's agent cannot try endpoints")
		}
		return able.Probe(r.Context(), in.Key)
	})
}

// Probe has a host try the endpoints of one of its assignments. A failure to get any reply is Unavailable.
func (a *Agents) Probe(ctx context.Context, hostID, address, key string) ([]domain.Finding, error) {
	transport := oneCallTransport(a.creds, hostID)
	transport.ResponseHeaderTimeout = probeTimeout
	body, err := post(ctx, transport, address, pathProbe, probeRequest{Key: key})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var findings []domain.Finding
	if err := json.NewDecoder(io.LimitReader(body, maxProbeBytes)).Decode(&findings); err != nil {
		return nil, domain.Errorf(domain.Unavailable, "read the reply: %v", err)
	}
	return findings, nil
}
