package domain_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"serviced/domain"
)

func TestWithinGivesExactlyWhatBothAllow(t *testing.T) {
	pools := []string{"a", "b", "c"}
	rights := rapid.Custom(func(t *rapid.T) domain.Rights {
		return domain.Rights{Role: rapid.SampledFrom(domain.Roles()).Draw(t, "role"), Pools: rapid.SliceOfN(rapid.SampledFrom(pools), 0, 2).Draw(t, "pools")}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := rights.Draw(t, "a"), rights.Draw(t, "b")
		both, some := a.Within(b)
		for _, role := range domain.Roles() {
			for _, where := range [][]string{nil, {"a"}, {"b"}, {"c"}} {
				asked := domain.Rights{Role: role, Pools: where}
				assert.Equal(t, a.Covers(asked) && b.Covers(asked), some && both.Covers(asked), asked)
			}
		}
	})
}
