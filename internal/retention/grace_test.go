package retention

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/domain/template"
)

func TestOnlyAPolicyThatKeepsLessBringsAReprieve(t *testing.T) {
	now := time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)
	type policy = domain.SnapshotPolicy
	for change, want := range map[[2]policy]bool{
		{{TTL: "30d"}, {TTL: "1m"}}: true, {{TTL: "30d"}, {}}: true, {{TTL: "0"}, {TTL: "99d"}}: true, {{Keep: 30}, {}}: true,
		{{}, {TTL: "2d"}}: true, {{TTL: "1h"}, {TTL: "1h", Keep: 9}}: true,
		{{TTL: "1m"}, {TTL: "30d"}}: false, {{}, {TTL: "0"}}: false, {{}, {Keep: 8}}: false, {{}, {Schedule: "@daily"}}: false,
	} {
		first := Record{}.Following(change[0], now)
		assert.Zero(t, first.Reprieve)
		second := first.Following(change[1], now)
		assert.Equal(t, want, second.Reprieve.Equal(now.Add(reprieve)), change)
		assert.Equal(t, second, second.Following(change[1], now.Add(time.Hour)))
	}
}

func TestGracePutsEndsOff(t *testing.T) {
	now := time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)
	old, day := now.AddDate(-1, 0, 0), now.Add(reprieve)
	snapshots := []domain.Snapshot{
		{Origin: domain.OriginRequest, TakenAt: old}, {Origin: domain.OriginRequest, TakenAt: old, Expires: old.Add(time.Hour)},
		{Origin: domain.OriginSchedule, TakenAt: old}, {Origin: domain.OriginSchedule, TakenAt: now},
	}
	policy := template.Policy{Keep: 1, TTL: 2 * reprieve, HasTTL: true}
	assert.Equal(t, []Term{{Until: day}, {Until: old.Add(time.Hour)}, {Until: day}}, Terms(snapshots, policy, Grace{Reprieve: day})[:3])
	assert.Equal(t, []Term{{Until: now.Add(policy.TTL)}, {Until: now.Add(time.Hour)}, {Until: day}}, Terms(snapshots, policy, Grace{TakenOver: now})[:3])
}
