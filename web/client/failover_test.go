package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

const brief = 20 * time.Millisecond

func readFrom(t *testing.T, c *Client) string {
	t.Helper()
	status, err := c.Status(t.Context())
	require.NoError(t, err)
	return status.ClusterID
}

func changeOn(t *testing.T, c *Client) string {
	t.Helper()
	result, err := c.Deploy(t.Context(), api.Deployment{PoolID: "p"})
	require.NoError(t, err)
	require.Len(t, result.IDs, 1)
	return result.IDs[0]
}

func TestADeadMasterForfeitsItsHeadStart(t *testing.T) {
	ca := newAuthority(t)
	assert.Equal(t, "b", changeOn(t, ca.client(t, dead(t), ca.master(t, named("b")).address)))
}

func TestAMuteMasterCostsOnlyItsHeadStart(t *testing.T) {
	ca := newAuthority(t)
	c := ca.client(t, mute(t), mute(t), ca.master(t, named("c")).address)
	c.patience.stagger = brief
	c.transport.TLSHandshakeTimeout = 0
	assert.Equal(t, "c", changeOn(t, c))

	c.patience.stagger = time.Hour
	assert.Equal(t, "c", readFrom(t, c), "the one that answered is now asked first")
}

func TestAChangeIsNotSentDownAKeptConnectionToAFrozenMaster(t *testing.T) {
	ca := newAuthority(t)
	a, b := ca.master(t, named("a")), ca.master(t, named("b"))
	c := ca.client(t, a.address, b.address)
	require.Equal(t, "a", readFrom(t, c))

	a.frozen.Store(true)
	c.patience.stagger = brief
	assert.Equal(t, "b", changeOn(t, c))
	assert.EqualValues(t, 1, a.calls.Load())
}

func TestABrokenConnectionIsReplaced(t *testing.T) {
	ca := newAuthority(t)
	a := ca.master(t, named("a"))
	c := ca.client(t, a.address)
	for range 20 {
		assert.Equal(t, "a", changeOn(t, c))
		a.CloseClientConnections()
	}
	assert.EqualValues(t, 20, a.calls.Load())
}

func TestUnavailableMovesOnWithTheWholeBody(t *testing.T) {
	ca := newAuthority(t)
	a := ca.master(t, refusing(domain.Unavailable, "no quorum"))
	b := ca.master(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		named(string(body))(w, r)
	})
	c := ca.client(t, a.address, b.address)
	for range 2 {
		assert.JSONEq(t, `{"PoolID":"p","DeploymentID":""}`, changeOn(t, c))
	}
	assert.EqualValues(t, 1, a.calls.Load())
}

func TestOtherRefusalsAreFinal(t *testing.T) {
	for _, kind := range []domain.Kind{domain.Invalid, domain.NotFound, domain.Conflict, domain.Unauthenticated, domain.Uncertain, domain.Internal} {
		ca := newAuthority(t)
		b := ca.master(t, named("b"))
		_, err := ca.client(t, ca.master(t, refusing(kind, "no")).address, b.address).Confirm(t.Context())
		assert.Equal(t, &domain.Error{Kind: kind, Message: "no"}, err)
		assert.Zero(t, b.calls.Load())
	}
}

func TestALostReplyRepeatsAReadButNeverAChange(t *testing.T) {
	for name, lose := range map[string]http.HandlerFunc{
		"no reply": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"half a reply": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"IDs":`)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		},
		"a foreign reply": func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "oops", http.StatusServiceUnavailable) },
	} {
		for _, http2 := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, HTTP/2 %v", name, http2), func(t *testing.T) {
				ca := newAuthority(t)
				a, b := ca.server(t, api.MasterName, http2, lose), ca.master(t, named("b"))
				c := ca.client(t, a.address, b.address)

				_, err := c.RemovePool(t.Context(), "p")
				assert.Equal(t, domain.Uncertain, domain.KindOf(err))
				require.ErrorContains(t, err, a.address)
				assert.EqualValues(t, 1, a.calls.Load())
				assert.Zero(t, b.calls.Load())

				assert.Equal(t, "b", readFrom(t, c))
			})
		}
	}
}

func TestALostReplyRepeatsADryRunButNeverTheRealOne(t *testing.T) {
	ca := newAuthority(t)
	a := ca.master(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	b := ca.master(t, named("b"))
	c := ca.client(t, a.address, b.address)
	_, err := c.Apply(t.Context(), api.Apply{})
	assert.Equal(t, domain.Uncertain, domain.KindOf(err))
	_, err = c.Apply(t.Context(), api.Apply{DryRun: true})
	require.NoError(t, err)
	assert.EqualValues(t, 1, b.calls.Load())
}

func TestAChangeThatIsNeverAnsweredIsUncertain(t *testing.T) {
	ca := newAuthority(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	a := ca.master(t, func(_ http.ResponseWriter, r *http.Request) {
		interrupt()
		<-r.Context().Done()
	})
	c := ca.client(t, a.address)
	_, err := c.Confirm(ctx)
	assert.Equal(t, domain.Uncertain, domain.KindOf(err))
	require.ErrorIs(t, err, context.Canceled)

	c.patience.change = time.Second
	_, err = c.Confirm(t.Context())
	assert.Equal(t, domain.Uncertain, domain.KindOf(err))
	require.ErrorContains(t, err, "no answer within 1s")
}

func TestACurrentAnswerBeatsAStaleOne(t *testing.T) {
	ca := newAuthority(t)
	a := ca.master(t, stale("cut off", refusing(domain.NotFound, "never heard of it")))
	c := ca.client(t, a.address, mute(t), ca.master(t, stale("cut off", named("b"))).address, ca.master(t, named("c")).address)
	c.onStale = func(reason string) { t.Errorf("told that a current answer is stale: %s", reason) }
	for range 2 {
		assert.Equal(t, "c", readFrom(t, c))
	}
	assert.EqualValues(t, 1, a.calls.Load())
}

func TestAStaleAnswerBeatsNone(t *testing.T) {
	ca := newAuthority(t)
	c := ca.client(t, ca.master(t, stale("=?utf-8?q?caf=C3=A9_away?=", named("a"))).address,
		ca.master(t, stale("also", named("b"))).address, ca.master(t, refusing(domain.Unavailable, "no")).address, mute(t))
	c.patience.second = 10 * brief
	var reasons []string
	c.onStale = func(reason string) { reasons = append(reasons, reason) }
	assert.Equal(t, "a", readFrom(t, c))
	assert.Equal(t, []string{"café away"}, reasons)
}

func TestEveryFailureIsNamed(t *testing.T) {
	ca := newAuthority(t)
	foreign := newAuthority(t).master(t, named("foreign"))
	agent := ca.server(t, "host.serviced.internal", true, named("agent"))
	plain := httptest.NewServer(named("plain"))
	defer plain.Close()
	want := map[string]string{
		dead(t):                        "connection refused; check that serviced is running",
		foreign.address:                "its certificate is not trusted (x509: certificate signed by unknown authority); check",
		agent.address:                  "its certificate is not trusted (x509: certificate is valid for host.serviced.internal",
		plain.Listener.Addr().String(): "what listens there does not speak TLS; check the port",
		ca.master(t, refusing(domain.Unavailable, "ZooKeeper is away")).address: "ZooKeeper is away",
	}
	var endpoints []string
	for address := range want {
		endpoints = append(endpoints, address)
	}
	_, err := ca.client(t, endpoints...).Confirm(t.Context())
	assert.Equal(t, domain.Unavailable, domain.KindOf(err))
	for address, why := range want {
		require.ErrorContains(t, err, "\n  "+address+": "+why)
	}
	assert.Zero(t, foreign.calls.Load()+agent.calls.Load(), "the token goes only to a master")
}

func TestAMuteMasterIsGivenUpOn(t *testing.T) {
	address := mute(t)
	c := newAuthority(t).client(t, address)
	c.patience.greet = brief
	_, err := c.Confirm(t.Context())
	assert.Equal(t, domain.Unavailable, domain.KindOf(err))
	require.ErrorContains(t, err, address+": no answer within 20ms; check")

	c.patience.greet = time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), brief)
	defer cancel()
	_, err = c.Confirm(ctx)
	assert.Equal(t, domain.Unavailable, domain.KindOf(err))
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestMastersThatAgreeAreQuotedOnce(t *testing.T) {
	ca := newAuthority(t)
	away := refusing(domain.Unavailable, "ZooKeeper is away")
	_, err := ca.client(t, ca.master(t, away).address, ca.master(t, away).address).Confirm(t.Context())
	require.EqualError(t, err, "ZooKeeper is away")
}
