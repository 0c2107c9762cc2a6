package rpc_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/rpc"
)

// container returns a way to make requests as one that reaches those masters.
func (c cluster) container(addresses ...string) func(target string) (int, string) {
	listener, masters := listen(c.t), c.closing(rpc.NewMasters(c.host, addresses))
	ctx, stop := context.WithCancel(c.t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { masters.ServeContainer(ctx, listener, rpc.Container{App: "a", Service: "own", Index: 2}) })
	c.t.Cleanup(func() { stop(); serving.Wait() })
	return func(target string) (int, string) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+listener.Addr().String()+target, strings.NewReader("body"))
		require.NoError(c.t, err)
		request.Header.Set("Serviced-Container", `{"Service": "other"}`)
		request.Header.Set("Connection", "close, Serviced-Container")
		reply, err := http.DefaultClient.Do(request)
		require.NoError(c.t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		require.NoError(c.t, err)
		return reply.StatusCode, string(text)
	}
}

func (c cluster) serveAPI(api http.HandlerFunc) (address string, stop func()) {
	return serve(c.t, func(s *rpc.Server) { s.AddMaster(c.master, &master{}, api) })
}

func TestAContainerReachesOnlyTheAPIAndOnlyAsItself(t *testing.T) {
	c := newCluster(t)
	live, _ := c.serveAPI(func(w http.ResponseWriter, r *http.Request) {
		from, _ := rpc.ContainerOf(r.Context())
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, from, " ", r.Method, " ", r.URL, " ", string(body))
	})
	for _, target := range []string{"/v1/spec", "/../v1/spec", "/a%2Fb?c=d;e"} {
		_, text := c.container("127.0.0.1:0", live)(target)
		assert.Equal(t, "{h1 a own 2 false} POST "+target+" body", text)
	}
	status, text := c.container("127.0.0.1:0")("/")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Contains(t, text, "no master could answer")
}

func TestAContainersRequestIsNeverSentTwice(t *testing.T) {
	c := newCluster(t)
	var calls atomic.Int32
	breakOff := func(http.ResponseWriter, *http.Request) {
		calls.Add(1)
		panic(http.ErrAbortHandler)
	}
	one, _ := c.serveAPI(breakOff)
	two, _ := c.serveAPI(breakOff)
	status, text := c.container(one, two)("/")
	assert.Equal(t, http.StatusGatewayTimeout, status)
	assert.Contains(t, text, "may or may not have taken effect")
	assert.EqualValues(t, 1, calls.Load())
}
