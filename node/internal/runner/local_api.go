package runner

import (
	"context"
	"fmt"
	"net"

	"serviced/internal/rpc"
	"serviced/node/internal/sockpath"
)

// LocalAPI passes containers' requests on to the masters.
type LocalAPI interface {
	// ServeContainer takes those that reach a listener for one container's, until ctx ends.
	ServeContainer(ctx context.Context, listener net.Listener, from rpc.Container)
}

// offerAPI opens or closes a line's socket for the API, as its pool allows. A process has none, since all of the host shares its localhost.
func (b *switchboard) offerAPI(l *line) error {
	table, _ := b.routes()
	if b.api == nil || l.client.Process || table == nil || !table.API {
		l.withdrawAPI()
		return nil
	}
	if l.stopAPI != nil {
		return nil
	}
	listener, err := sockpath.Listen(l.dir.APISocket())
	if err != nil {
		return fmt.Errorf("the agent cannot give it the API: %w; check the disk of the data directory", err)
	}
	var ctx context.Context
	ctx, l.stopAPI = context.WithCancel(b.life)
	go b.api.ServeContainer(ctx, listener, l.container)
	return nil
}

func (l *line) withdrawAPI() {
	if l.stopAPI != nil {
		l.stopAPI()
		l.stopAPI = nil
	}
}
