package rpc

import (
	"context"
	"net/http"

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
		if !ok {
			return struct{}{}, domain.Errorf(domain.Conflict, "this host's agent cannot kill instances")
		}
		return struct{}{}, able.Kill(r.Context(), in.Key)
	})
}

// Kill ends one of a host's instances with SIGKILL, and its agent brings it back as after any death. The error is
// NotFound if it does not run there. A failure to get any reply is Unavailable, and it may then have been killed.
func (a *Agents) Kill(ctx context.Context, hostID, address, key string) error {
	_, err := callOne[struct{}](ctx, oneCallTransport(a.creds, hostID), address, pathKill, killRequest{Key: key})
	return err
}
