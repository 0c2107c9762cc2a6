package rpc

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"serviced/domain"
	"serviced/internal/checkup"
)

const (
	pathExamine   = "/v1/examine"
	maxFactsBytes = 128 << 10
)

// roleName is that of a host, or with no hostID a master's.
func roleName(hostID string) string {
	if hostID == "" {
		return MasterName
	}
	return HostName(hostID)
}

// AddExaminer lets masters have the machine examined. It follows AddAgent, or with no hostID AddMaster.
func (s *Server) AddExaminer(hostID string, examine func(context.Context, checkup.Request) (checkup.Facts, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, mux := s.roles[roleName(hostID)], http.NewServeMux()
	mux.Handle("/", r.handler)
	mux.Handle("POST "+pathExamine, answerMaster(examine))
	r.handler = mux
	s.roles[roleName(hostID)] = r
}

// Examine asks a host for its facts, or with no hostID a master.
func (a *Agents) Examine(ctx context.Context, hostID, address string, request checkup.Request) (*checkup.Facts, error) {
	transport := newTransport(mutualTLS(a.creds, roleName(hostID)))
	transport.DisableKeepAlives = true
	body, err := post(ctx, transport, address, pathExamine, request)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	facts := &checkup.Facts{}
	if err := json.NewDecoder(io.LimitReader(body, maxFactsBytes)).Decode(facts); err != nil {
		return nil, domain.Errorf(domain.Unavailable, "read the reply: %v", err)
	}
	return facts, nil
}
