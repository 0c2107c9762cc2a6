package history

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

func TestWrongQueriesAreRefused(t *testing.T) {
	t.Parallel()
	for want, query := range map[string]domain.Query{
		"the kind must be":     {Kinds: []domain.RecordKind{"logs"}},
		"the level must be":    {Levels: []domain.Level{"fatal"}},
		"the limit must be":    {Limit: maxLimit + 1},
		"cannot be negative":   {Index: new(-1)},
		"before it begins":     {Since: noon, Until: noon.Add(-time.Hour)},
		"no letters or digits": {Text: `* -> ""`},
		"at most 100 words":    {Text: strings.Repeat("a ", maxTerms+1)},
		"may have 2048":        {Text: strings.Repeat("a", maxTextBytes+1)},
		"is longer than":       {Path: strings.Repeat("a", maxValueBytes+1)},
		"at most 10000 things": {HostIDs: make([]string, maxChoices+1)},
	} {
		_, err := newSearch(query, time.Time{})
		assert.ErrorContains(t, err, want)
		assert.Equal(t, domain.Invalid, domain.KindOf(err), want)
	}
	_, err := newSearch(domain.Query{Text: " ", Until: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}, time.Time{})
	assert.NoError(t, err)
}

func TestAWrongRecordFailsItsWholeBatch(t *testing.T) {
	t.Parallel()
	a := start(t, onSQLite(t))
	for want, record := range map[string]domain.Record{
		"printable ASCII": {ID: "é", At: noon, Kind: domain.RecordLog},
		"unknown kind":    {ID: "x", At: noon},
		"impossible time": {ID: "x", Kind: domain.RecordLog},
	} {
		assert.ErrorContains(t, a.Append(t.Context(), append(series(domain.RecordAudit, 0, 1), record)), want)
	}
	assert.Empty(t, a.search(domain.Query{}))
}

func TestWrongSettingsAreRefusedWithoutBeingRepeated(t *testing.T) {
	t.Parallel()
	const at = "https://127.0.0.1:1"
	for want, settings := range map[string]Elastic{
		"may not hold credentials": {URL: "https://ci:secret@127.0.0.1:1"},
		"give one URL":             {URL: "127.0.0.1:1"},
		"with no query":            {URL: at + "?key=secret"},
		"either an API key":        {URL: at, User: "ci", Password: "secret", APIKey: "secret"},
		"needed together":          {URL: at, Password: "secret"},
		"must be one word":         {URL: at, APIKey: "secret\nmore"},
		"only with an https URL":   {URL: "http://127.0.0.1:1", CA: []byte("secret")},
		"holds no certificate":     {URL: at, CA: []byte("secret")},
	} {
		err := settings.Check()
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, fmt.Sprint(err), "secret")
	}
}

func TestMergeKeepsTheFirstOfAllAnswersOnce(t *testing.T) {
	t.Parallel()
	r := series(domain.RecordLog, 0, 4)
	assert.Equal(t, []domain.Record{r[3], r[2], r[1]}, Merge(domain.Query{Limit: 3}, []domain.Record{r[2], r[0]}, nil, []domain.Record{r[3], r[2], r[1]}))
	assert.Equal(t, r, Merge(domain.Query{OldestFirst: true}, r[1:], r[:2]))
}

func TestCutsTakeTheOldestOfAKindThatIsOverItsShare(t *testing.T) {
	t.Parallel()
	today := noon.Truncate(day)
	of := func(kind domain.RecordKind, age time.Duration, size domain.Bytes) index {
		return index{kind: kind, day: today.Add(-age), size: size}
	}
	indices := []index{
		of(domain.RecordAudit, 31*day, 10), of(domain.RecordAudit, 30*day, 50), of(domain.RecordEvent, 9*day, 100),
		of(domain.RecordLog, day, 100), of(domain.RecordEvent, 0, 250), of(domain.RecordLog, 0, 1400),
	}
	cuts, left := planCuts(indices, noon.Add(-30*day), 1000)
	assert.Equal(t, []cut{{indices[0], 1}, {indices[2], 1}, {indices[3], 1}, {indices[5], 0.6}}, cuts)
	assert.EqualValues(t, 50+250+560, left)
}

func TestFormatAge(t *testing.T) {
	t.Parallel()
	for age, want := range map[time.Duration]string{30 * day: "30d", 36 * time.Hour: "36h", 90 * time.Minute: "1h30m", 70 * time.Second: "1m10s"} {
		assert.Equal(t, want, FormatAge(age))
	}
}
