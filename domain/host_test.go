package domain_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestLimitMemory(t *testing.T) {
	const total = 8 << 30
	for limit, want := range map[string]domain.Bytes{
		"": total, " ": total, "0": total, "100%": total, "50%": total / 2, " 25 % ": total / 4, "1.5G": 3 << 29, "20G": total,
	} {
		got, err := domain.LimitMemory(limit, total)
		require.NoError(t, err, limit)
		assert.Equal(t, want, got, limit)
	}
	for _, limit := range []string{"0%", "101%", "-5%", "12.5%", "%", "half", "-1G"} {
		_, err := domain.LimitMemory(limit, total)
		assert.ErrorContains(t, err, limit)
		assert.Equal(t, domain.Invalid, domain.KindOf(err), limit)
	}
}

func TestCapacity(t *testing.T) {
	report := &domain.Report{Cores: 4, Memory: 8 << 30}
	assert.Equal(t, domain.Resources{Millicores: 4000, Memory: 4 << 30}, (&domain.Host{RAMLimit: "50%"}).Capacity(report))
	assert.Equal(t, report.Memory, (&domain.Host{RAMLimit: "unreadable"}).Capacity(report).Memory)
}
