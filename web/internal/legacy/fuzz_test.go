package legacy

import (
	"encoding/json"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// FuzzRequest checks that any part of a request is read, or refused as the caller's fault.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		"a1-my-service-0", "a--1", "name=^z&tags=a,b&since=9223372036854775807", `{"ID": "s", "OriginalConfigs": {"a": {"Content": "b"}}}`, `null`,
		"--b\r\nContent-Disposition: form-data; name=tpl\r\n\r\n{}\r\n--b--\r\n",
	} {
		f.Add(seed)
	}
	stored := NewTree([]api.WholeService{withFiles(map[string]string{"a": "old"})})
	f.Fuzz(func(t *testing.T, text string) {
		id, idErr := ParseStateID(text)
		if idErr == nil {
			again, err := ParseStateID(id.String())
			require.NoError(t, err)
			require.Equal(t, id, again)
		}
		query, _ := url.ParseQuery(text)
		now := time.Unix(1e9, 0)
		filter, filterErr := ParseFilter(query, now)
		require.False(t, filter.Since.After(now))
		_, uploadErr := Upload("multipart/form-data; boundary=b", []byte(text))
		for _, err := range []error{idErr, filterErr, uploadErr} {
			require.Contains(t, []domain.Kind{"", domain.Invalid}, domain.KindOf(err))
		}
		require.Equal(t, json.Valid([]byte(text)), json.Valid(FoldConfigs([]byte(text), "", stored)))
	})
}
