package web

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// FuzzBody checks that a body is refused as the caller's fault, or is one whole JSON object.
func FuzzBody(f *testing.F) {
	for _, seed := range []string{"\ufeff{\"Instances\": 3, \"RAMCommitment\": \"1G\"}\n", `{"Instances": "3"}`, "{\n\"a\": }", `{} {}`, `null`, `{"Launch":`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		held := &share{intake: newIntake()}
		r := &request{share: held, w: httptest.NewRecorder(), r: httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", bytes.NewReader(body))}
		tuning, err := decode[api.Tuning](r)
		if err != nil {
			require.Equal(t, domain.Invalid, domain.KindOf(err))
			require.ErrorContains(t, err, "the body")
			return
		}
		var want api.Tuning
		require.NoError(t, json.Unmarshal(bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))), &want))
		require.Equal(t, want, tuning)
	})
}
