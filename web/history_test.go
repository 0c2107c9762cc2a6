package web

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestTheHistorysQuery(t *testing.T) {
	t.Parallel()
	parse := func(text string) (domain.Query, error) {
		values, err := url.ParseQuery(text)
		require.NoError(t, err)
		return historyQuery(&request{query: values})
	}
	query, err := parse("kind=event&kind=log&pool=&host=h&index=0&order=oldest&limit=7&since=2026-01-31T09:30:00.5Z&after=2026-01-31T09:30:00.5Z,a,b")
	require.NoError(t, err)
	at := time.Date(2026, 1, 31, 9, 30, 0, 5e8, time.UTC)
	assert.Equal(t, domain.Query{
		Kinds: []domain.RecordKind{domain.RecordEvent, domain.RecordLog}, HostIDs: []string{"h"}, Index: new(0),
		OldestFirst: true, Limit: 7, Since: at, After: &domain.Position{At: at, ID: "a,b"},
	}, query)

	for text, cause := range map[string]string{
		"since=1h": "since must be a time", "until=2026-01-31": "until must be a time", "limit=0": "limit must be from 1 to 5000",
		"index=-1": "index must be a whole number", "after=abc": "after must be the Next of an earlier page",
	} {
		_, err := parse(text)
		assert.ErrorContains(t, err, cause)
		assert.Equal(t, domain.Invalid, domain.KindOf(err))
	}
}
