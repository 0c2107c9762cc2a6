package rpc

import (
	"context"
	"net/http"
	"slices"

	"serviced/domain"
)

const pathKill = "/v1/kill"

// killer is an Agent that crashes its instances on demand.
type killer interface {
	Kill(ctx context.Context, key string) error
}

type killRequest struct{ Key string }

func killHandler(agent Agent) http.HandlerFunc {
	return answer(func(r *http.Request, in killRequest) (struct{}, error) {
		able, ok := agent.(killer)
		switch {
		case !slices.Contains(provenNames(r), MasterName):
			return struct{}{}, domain.Errorf(domain.Unauthenticated, "this call needs a master's certificate")
		case !ok:
			return struct{}{}, domain.Errorf(domain.Conflict, "this host's agent cannot kill instances")
		default:
			return struct{}{}, able.Kill(r.Context(), in.Key)
		}
	})
}

// Kill ends one of a host's instances with SIGKILL, and its agent brings it back as after any death. The error is
// NotFound if it does not run there. A failure to get any reply is Unavailable, and it may then have been killed.
func (a *Agents) Kill(ctx context.Context, hostID, address, key string) error {
	transport := newTransport(mutualTLS(a.creds, HostName(hostID)))
	transport.DisableKeepAlives = true
	_, err := callOne[struct{}](ctx, transport, address, pathKill, killRequest{Key: key})
	return err
}
