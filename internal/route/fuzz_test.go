package route_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/route"
)

// FuzzPattern holds an import's pattern against the same one in anchors.
func FuzzPattern(f *testing.F) {
	f.Add("db|db-.*?", "db-1")
	f.Add("a)|(b", "a")
	f.Fuzz(func(t *testing.T, pattern, application string) {
		want := pattern == application
		if _, err := regexp.Compile(pattern); err == nil && !route.IsLiteral(pattern) {
			whole, err := regexp.Compile(`\A(?:` + pattern + `)\z`)
			if err != nil { // it ends in an open \Q
				return
			}
			want = whole.MatchString(application)
		}
		require.Equal(t, want, route.Matches(domain.Import{Pattern: pattern}, application))
	})
}
