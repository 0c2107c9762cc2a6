package history

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// FuzzSearch checks that no syntax of an engine survives in a term, and that a line in quotes finds itself.
func FuzzSearch(f *testing.F) {
	for _, seed := range []string{`timeout -"connection reset"* --flag`, "\x1b[31mERROR\x1b[0m ΣΑΣ 接続 e\u0301", `a:b OR (c^2) NEAR \`, "?!"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		indexed := words(text)
		require.Equal(t, indexed, words(indexed))
		terms, err := parseTerms(text)
		if err != nil {
			require.Equal(t, domain.Invalid, domain.KindOf(err))
			return
		}
		require.LessOrEqual(t, len(terms), maxTerms)
		for _, term := range terms {
			require.Regexp(t, `^[a-z0-9[:^ascii:]]+( [a-z0-9[:^ascii:]]+)*$`, term.words)
			require.True(t, utf8.ValidString(term.words))
			require.Equal(t, !term.absent, term.admits(term.words))
		}
		if phrase, err := parseTerms(`"` + text + `"`); err == nil && !strings.Contains(text, `"`) {
			require.True(t, phrase[0].admits(indexed))
		}
	})
}

// FuzzFileName checks that only a name that we could have written is taken for a file of ours, and so may be deleted.
func FuzzFileName(f *testing.F) {
	f.Add(parcel{kind: kinds()[0], sequence: 7, count: 3}.name())
	f.Add(string(kinds()[0]) + "-0000000001000000000.db")
	f.Add(damagedName)
	f.Fuzz(func(t *testing.T, name string) {
		p, isParcel := parseParcelName(name)
		_, _, isSegment := parseSegmentName(name)
		if isParcel || isSegment {
			require.Regexp(t, `^[a-z0-9-]+(\.db)?$`, name)
			require.NotEqual(t, isParcel, isSegment)
		}
		if isParcel {
			require.GreaterOrEqual(t, min(p.sequence, p.count), int64(0))
		}
	})
}
