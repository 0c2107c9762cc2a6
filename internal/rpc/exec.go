package rpc

import (
	"context"
	"net/http"
	"net/url"

	"serviced/domain"
	"serviced/internal/terminal"
)

const pathExec = "/v1/exec"

// executor is an Agent that runs operators' commands.
type executor interface {
	Exec(ctx context.Context, order domain.TaskOrder, client terminal.Conn) (code int, err error)
}

func execHandler(agent Agent) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		able, ok := agent.(executor)
		if !ok {
			writeError(w, domain.Errorf(domain.Conflict, "this host's agent runs no commands"))
			return
		}
		terminal.Serve(w, r, terminal.MaxOrder, able.Exec)
	}
}

// Exec opens a socket to a host, whose first frame is to be a domain.TaskOrder. A failure to get any reply is Unavailable.
func (a *Agents) Exec(ctx context.Context, hostID, address string) (terminal.Conn, error) {
	target := url.URL{Scheme: "https", Host: address, Path: pathExec}
	socket, err := terminal.Dial(ctx, newTransport(mutualTLS(a.creds, HostName(hostID))), target.String(), nil)
	switch domain.KindOf(err) {
	case "":
		return socket, nil
	case domain.Internal:
		return nil, domain.Errorf(domain.Unavailable, "%v", err)
	default:
		return nil, err
	}
}
