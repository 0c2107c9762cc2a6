package domain_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

func TestPoolValidate(t *testing.T) {
	const year = 365 * 24 * 3_600_000
	for i, c := range []struct {
		change func(*domain.Pool)
		want   string
	}{
		{func(*domain.Pool) {}, ""},
		{func(p *domain.Pool) { p.ConnectionTimeout, p.MemoryRatio, p.CPURatio = year, 1000, 1000 }, ""},
		{func(p *domain.Pool) { p.MemoryRatio, p.Description = 0.01, strings.Repeat("x", 1000) }, ""},
		{func(p *domain.Pool) { p.ID = "" }, "pool ID"},
		{func(p *domain.Pool) { p.ID = "a.b" }, "a dot or a #"},
		{func(p *domain.Pool) { p.ID = "a#b" }, "a dot or a #"},
		{func(p *domain.Pool) { p.Description = strings.Repeat("x", 1001) }, "description"},
		{func(p *domain.Pool) { p.ConnectionTimeout = -1 }, "connection timeout"},
		{func(p *domain.Pool) { p.ConnectionTimeout = year + 1 }, "connection timeout"},
		{func(p *domain.Pool) { p.MemoryRatio = 0 }, "memory ratio"},
		{func(p *domain.Pool) { p.MemoryRatio = 1001 }, "memory ratio"},
		{func(p *domain.Pool) { p.MemoryRatio = math.NaN() }, "memory ratio"},
		{func(p *domain.Pool) { p.QueueOrder = "newest" }, `queue order must be largest or oldest, not "newest"`},
		{func(p *domain.Pool) { p.AppQuota.Memory = -1 }, "each part of the quota"},
		{func(p *domain.Pool) { p.CPURatio = -1 }, "CPU ratio"},
		{func(p *domain.Pool) { p.CPURatio = math.Inf(1) }, "CPU ratio"},
		{func(p *domain.Pool) { p.CPURatio = math.NaN() }, "CPU ratio"},
	} {
		pool := domain.NewPool("edge", time.Time{})
		c.change(&pool)
		if err := pool.Validate(); c.want == "" {
			assert.NoError(t, err, i)
		} else {
			assert.ErrorContains(t, err, c.want, i)
			assert.Equal(t, domain.Invalid, domain.KindOf(err), i)
		}
	}
}

func TestValidateName(t *testing.T) {
	for _, name := range []string{"a", "two words", "v1.2", "größe", "100%", strings.Repeat("é", 100)} {
		assert.NoError(t, domain.ValidateName("name", name), name)
	}
	for _, name := range []string{"", ".", "..", " a", "a ", "a\u00a0", "a/b", "a\n", "a\x00b", "\x1b[2J", "a\u202eb", strings.Repeat("x", 101)} {
		err := domain.ValidateName("deployment ID", name)
		assert.ErrorContains(t, err, `deployment ID "`, "%q", name)
		assert.Equal(t, domain.Invalid, domain.KindOf(err), "%q", name)
	}
}
