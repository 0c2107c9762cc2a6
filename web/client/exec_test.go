package client

import (
	"context"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/terminal"
)

func executing(run func(api.Exec, terminal.Conn) (int, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		terminal.Serve(w, r, terminal.MaxRequest, func(_ context.Context, command api.Exec, client terminal.Conn) (int, error) {
			return run(command, client)
		})
	}
}

func TestExecFailsOverOnlyWhileNothingHasRun(t *testing.T) {
	ca := newAuthority(t)
	exec := func(endpoints ...string) (int, error) {
		return ca.client(t, endpoints...).Exec(t.Context(), "id", api.Exec{Args: []string{"a", "b"}}, Streams{Stdout: io.Discard, Stderr: io.Discard})
	}
	good := ca.master(t, executing(func(command api.Exec, _ terminal.Conn) (int, error) { return len(command.Args), nil }))
	broken := ca.master(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	cutOff := ca.master(t, executing(func(api.Exec, terminal.Conn) (int, error) {
		return 0, domain.Errorf(domain.Unavailable, "cannot reach the host")
	}))
	code, err := exec(dead(t), broken.address, cutOff.address, good.address)
	require.NoError(t, err)
	assert.Equal(t, 2, code)

	dying := ca.master(t, executing(func(_ api.Exec, client terminal.Conn) (int, error) {
		client.Close()
		_, err := client.Receive()
		return 0, err
	}))
	_, err = exec(dying.address, good.address)
	assert.Equal(t, domain.Uncertain, domain.KindOf(err))
	_, err = exec(ca.master(t, refusing(domain.Unauthenticated, "wrong token")).address, good.address)
	assert.EqualError(t, err, "wrong token")
	assert.EqualValues(t, 1, good.calls.Load())
}
