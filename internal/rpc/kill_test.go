package rpc_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/internal/rpc"
)

type killingAgent struct {
	agent
	killed chan string
}

func (a killingAgent) Kill(_ context.Context, key string) error {
	if key == "absent" {
		return domain.Errorf(domain.NotFound, "it has no process")
	}
	a.killed <- key
	return nil
}

func TestKill(t *testing.T) {
	c, host := newCluster(t), killingAgent{killed: make(chan string, 2)}
	address, _ := serve(t, func(s *rpc.Server) { s.AddAgent(c.host, "h1", host) })
	err := rpc.NewAgents(c.host).Kill(t.Context(), "h1", address, "theirs")
	assert.Equal(t, domain.Unauthenticated, domain.KindOf(err), "a host's certificate is not a master's")

	agents := rpc.NewAgents(c.master)
	assert.Equal(t, domain.NotFound, domain.KindOf(agents.Kill(t.Context(), "h1", address, "absent")))
	if assert.NoError(t, agents.Kill(t.Context(), "h1", address, "web")) {
		assert.Equal(t, "web", <-host.killed)
	}
}
