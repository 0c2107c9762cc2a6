package retention

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/domain/template"
)

func TestWhatIsDueAndWhenTheNextWillBe(t *testing.T) {
	now := time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)
	type snapshots = []domain.Snapshot
	type policy = template.Policy
	aged := func(id string, origin domain.Origin, hours int) domain.Snapshot {
		return domain.Snapshot{ID: id, Origin: origin, TakenAt: now.Add(-time.Duration(hours) * time.Hour)}
	}
	old, fresh := aged("old", domain.OriginRequest, 13), aged("fresh", domain.OriginRequest, 1)
	with := func(s domain.Snapshot, id string, change func(*domain.Snapshot)) domain.Snapshot {
		s.ID = id
		change(&s)
		return s
	}
	damaged := func(s *domain.Snapshot) { s.Damage = "bad" }
	var daily snapshots
	for i := range 8 {
		daily = append(daily, aged(string(rune('a'+i)), domain.OriginSchedule, (8-i)*24))
	}
	for name, c := range map[string]struct {
		snapshots snapshots
		policy    policy
		due       string
		next      time.Duration
	}{
		"twelve hours":           {snapshots{old, aged("x", domain.OriginApply, 2), fresh}, policy{}, "old ", 10 * time.Hour},
		"the newest stays":       {snapshots{old}, policy{}, "", 0},
		"the newest good stays":  {snapshots{old, with(old, "bad", damaged)}, policy{}, "bad ", 0},
		"the newest whole stays": {snapshots{old, with(fresh, "part", func(s *domain.Snapshot) { s.Missing = []string{"v"} })}, policy{}, "", 0},
		"a backup's is no heir":  {snapshots{old, aged("x", domain.OriginBackup, 0)}, policy{}, "", 0},
		"its own time":           {snapshots{old, with(fresh, "own", func(s *domain.Snapshot) { s.Expires = now })}, policy{}, "own ", 0},
		"a tag outlasts it":      {snapshots{with(old, "x", func(s *domain.Snapshot) { s.Expires, s.Tags = now, []string{"t"} }), fresh}, policy{}, "", 0},
		"a week for a rescue":    {snapshots{aged("x", domain.OriginRestore, 169), aged("y", domain.OriginRollback, 167), fresh}, policy{}, "x ", time.Hour},
		"whatever the TTL":       {snapshots{aged("y", domain.OriginRollback, 167), fresh}, policy{TTL: time.Minute, HasTTL: true}, "", time.Hour},
		"a week for a script's":  {snapshots{aged("x", domain.OriginScript, 169), aged("y", domain.OriginScript, 167), fresh}, policy{}, "x ", time.Hour},
		"a week from its import": {snapshots{with(aged("", domain.OriginRestore, 999), "x", func(s *domain.Snapshot) { s.ImportedAt = now }), fresh}, policy{}, "", rescueTTL},
		"for ever":               {append(daily[:8:8], old, fresh), policy{HasTTL: true}, "", 0},
		"seven scheduled":        {daily, policy{}, "a ", 0},
		"by age without Keep":    {daily[4:], policy{TTL: 50 * time.Hour, HasTTL: true}, "e f ", 2 * time.Hour},
		"by count with Keep":     {daily[4:], policy{Keep: 3, TTL: time.Hour, HasTTL: true}, "e ", 0},
		"damage fills no places": {append(daily[5:8:8], with(daily[7], "bad", damaged)), policy{Keep: 2}, "f ", 0},
	} {
		due, next := "", time.Duration(0)
		for i, term := range Terms(c.snapshots, c.policy, Grace{}) {
			if left := term.Until.Sub(now); term.Due(now) {
				due += c.snapshots[i].ID + " "
			} else if !term.Spared && left > 0 && (next == 0 || left < next) {
				next = left
			}
		}
		assert.Equal(t, c.due, due, name)
		assert.Equal(t, c.next, next, name)
	}
}
