package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func TestNewNamesWhatIsWrong(t *testing.T) {
	ca := newAuthority(t)
	for _, endpoint := range []string{"a", "a:", ":1", "a:0", "a:70000", "a:http", "http://a:1", "a/b:1", "user@a:1", "a b:1", "{{IP}}:1"} {
		_, err := New(Config{Endpoints: []string{endpoint}, CA: ca.pem, Token: "t"})
		require.ErrorContains(t, err, "HOST:PORT", endpoint)
	}
	for want, cfg := range map[string]Config{
		"no endpoint":    {CA: ca.pem, Token: "t"},
		"no certificate": {Endpoints: []string{"a:1"}, CA: []byte("text"), Token: "t"},
		"token is empty": {Endpoints: []string{"a:1"}, CA: ca.pem},
		"a character":    {Endpoints: []string{"a:1"}, CA: ca.pem, Token: "t\r\nX: y"},
	} {
		_, err := New(cfg)
		require.ErrorContains(t, err, want)
		assert.Equal(t, domain.Invalid, domain.KindOf(err))
	}
	c := ca.client(t, "https://a:1/", "[::1]:2", "a:1", "[fe80::1%eth0]:3")
	assert.Equal(t, []string{"a:1", "[::1]:2", "[fe80::1%eth0]:3"}, c.masters)
}

func TestNamesStayOneSegment(t *testing.T) {
	ca := newAuthority(t)
	m := ca.master(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer secret", r.Header.Get("Authorization"))
		answer(w, api.Result{IDs: []string{r.RequestURI}})
	})
	c := ca.client(t, m.address)
	for name, want := range map[string]string{"a/b?c#d %": "a%2Fb%3Fc%23d%20%25", "..": "%2E%2E", "é": "%C3%A9"} {
		result, err := c.RemoveTemplate(t.Context(), name)
		require.NoError(t, err)
		assert.Equal(t, []string{"/api/v3/templates/" + want}, result.IDs)
	}
	_, err := c.RemoveTemplate(t.Context(), "")
	assert.Equal(t, domain.Invalid, domain.KindOf(err))
	assert.EqualValues(t, 3, m.calls.Load())
}

func TestConcurrentCallsKeepTheirConnection(t *testing.T) {
	ca := newAuthority(t)
	m := ca.master(t, named("a"))
	c := ca.client(t, m.address)
	_, err := c.Status(t.Context())
	require.NoError(t, err)

	var calls sync.WaitGroup
	for range 50 {
		calls.Go(func() {
			_, err := c.Deploy(t.Context(), api.Deployment{})
			assert.NoError(t, err)
		})
	}
	calls.Wait()
	assert.EqualValues(t, 51, m.calls.Load())
	assert.EqualValues(t, 1, m.connections.Load())
}

func TestLogsTellAnEndFromABreak(t *testing.T) {
	const output = `{"Data":"YQ=="}` + "\n" + `{"Stderr":true,"Data":"Yg=="}` + "\n"
	for last, want := range map[string]string{
		`{"End":true}`:          "",
		`{"Error":"disk gone"}`: "cut off: disk gone",
		`{"Da`:                  "cut off",
		``:                      "cut off",
	} {
		ca := newAuthority(t)
		m := ca.master(t, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "/api/v3/services/s/instances/2/logs", r.URL.Path)
			assert.Equal(t, url.Values{"follow": {"false"}, "tail": {"7"}, "timestamps": {"true"}}, r.URL.Query())
			_, _ = io.WriteString(w, output+last)
		})
		var got []domain.LogChunk
		err := ca.client(t, m.address).Logs(t.Context(), "s", 2, domain.LogOptions{Tail: 7, Timestamps: true}, func(chunk domain.LogChunk) error {
			got = append(got, chunk)
			return nil
		})
		assert.Equal(t, []domain.LogChunk{{Data: []byte("a")}, {Stderr: true, Data: []byte("b")}}, got)
		if want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, want)
		}
	}
}

func TestFollowingEndsWithItsContext(t *testing.T) {
	ca := newAuthority(t)
	m := ca.master(t, func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, json.NewEncoder(w).Encode(domain.LogChunk{Data: []byte("a")}))
		assert.NoError(t, http.NewResponseController(w).Flush())
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := ca.client(t, m.address).Logs(ctx, "s", 0, domain.LogOptions{Follow: true}, func(domain.LogChunk) error {
		cancel()
		return nil
	})
	require.ErrorIs(t, err, context.Canceled)
}
