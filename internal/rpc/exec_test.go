package rpc_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/internal/terminal"
)

// countingAgent exits with the number of a task's arguments.
type countingAgent struct{ rpc.Agent }

func (countingAgent) Exec(_ context.Context, order domain.TaskOrder, _ terminal.Conn) (int, error) {
	return len(order.Task.Args), nil
}

func TestOnlyMastersRunCommands(t *testing.T) {
	c := newCluster(t)
	address, _ := serve(t, func(s *rpc.Server) { s.AddAgent(c.host, "h1", countingAgent{}) })
	conn, err := rpc.NewAgents(c.master).Exec(t.Context(), "h1", address)
	require.NoError(t, err)
	defer conn.Close()
	order := struct {
		domain.TaskOrder
		OfALaterRelease bool
	}{TaskOrder: domain.TaskOrder{Task: domain.Task{Args: []string{"a", "b"}}}}
	require.NoError(t, conn.Send(terminal.Encode(terminal.Request, order)))
	last, err := conn.Receive()
	require.NoError(t, err)
	assert.Equal(t, terminal.Encode(terminal.Exit, 2), last)

	_, err = rpc.NewAgents(c.host).Exec(t.Context(), "h1", address)
	assert.Equal(t, domain.Unauthenticated, domain.KindOf(err), "a host's certificate is not a master's")
	_, err = rpc.NewAgents(c.master).Exec(t.Context(), "h2", address)
	assert.Equal(t, domain.Unavailable, domain.KindOf(err), "another host has that address now")
}
