package web

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
)

func TestOnlyLargeRepliesAreCompressedAndOnlyIfAccepted(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("a", minGzipBytes)
	for _, test := range []struct{ value, accepts, encoding string }{
		{large, "gzip, deflate, br, zstd", "gzip"}, {large, "", ""}, {large, "gzip;q=0", ""}, {"small", "gzip", ""},
	} {
		r, w := httptest.NewRequest(get, prefix+"/x", nil), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer secret")
		r.Header.Set("Accept-Encoding", test.accepts)
		serving(testRoute(get, "/x", plain(func(context.Context) (string, error) { return test.value, nil }))).ServeHTTP(w, r)

		require.Equal(t, test.encoding, w.Header().Get("Content-Encoding"))
		var body io.Reader = w.Body
		if test.encoding != "" {
			unzipped, err := gzip.NewReader(body)
			require.NoError(t, err)
			body = unzipped
		}
		text, err := io.ReadAll(body)
		require.NoError(t, err)
		assert.Equal(t, `"`+test.value+"\"\n", string(text))
	}
}

func TestABackupFileThatFailsIsNeverTakenForWhole(t *testing.T) {
	t.Parallel()
	identity, err := age.GenerateX25519Identity() // far cheaper than a passphrase
	require.NoError(t, err)
	midway := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		file := &attachment{w: w, recipient: identity.Recipient(), stretching: &sync.Mutex{}}
		_, _ = file.Write(make([]byte, 1<<20))
		file.end(errors.New("the store has gone"))
	})
	server := httptest.NewServer(serving(
		testRoute(post, "/x", backupFile(func(context.Context, api.Backup, io.Writer, facade.Report) error {
			return domain.Errorf(domain.Conflict, "no store")
		})),
		testRoute(post, "/midway", raw(body{media: mediaBytes}, func(context.Context, *request) (http.Handler, error) { return midway, nil })),
	))
	defer server.Close()
	submit := func(path, form string) (status int, body string, err error) {
		r, err := http.NewRequestWithContext(t.Context(), post, server.URL+prefix+path, strings.NewReader(form))
		require.NoError(t, err)
		r.Header.Set("Authorization", "Bearer secret")
		r.Header.Set("Content-Type", mediaForm)
		reply, err := server.Client().Do(r)
		require.NoError(t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		return reply.StatusCode, string(text), err
	}

	for form, want := range map[string]int{
		"passphrase=hush": http.StatusConflict, "": http.StatusBadRequest, "passphrase=hush%0A": http.StatusBadRequest,
		"passphrase=x&hush": http.StatusBadRequest, "passphrase=hush%zz": http.StatusBadRequest,
	} {
		status, body, err := submit("/x", form)
		require.NoError(t, err)
		assert.Equal(t, want, status, form)
		assert.NotContains(t, body, "hush")
	}
	status, _, err := submit("/midway", "")
	assert.Equal(t, http.StatusOK, status)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
