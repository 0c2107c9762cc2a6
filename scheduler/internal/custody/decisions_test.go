package custody

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
)

func TestExpiry(t *testing.T) {
	now := time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)
	type snapshots = []domain.Snapshot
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
		policy    retention
		due       string
		next      time.Duration
	}{
		"twelve hours":            {snapshots{old, aged("x", domain.OriginApply, 2), fresh}, retention{}, "old ", 10 * time.Hour},
		"the newest stays":        {snapshots{old}, retention{}, "", 0},
		"the newest good stays":   {snapshots{old, with(old, "bad", damaged)}, retention{}, "bad ", 0},
		"the newest whole stays":  {snapshots{old, with(fresh, "part", func(s *domain.Snapshot) { s.Missing = []string{"v"} })}, retention{}, "", 0},
		"a backup's is no heir":   {snapshots{old, aged("x", domain.OriginBackup, 0)}, retention{}, "", 0},
		"its own time":            {snapshots{old, with(fresh, "own", func(s *domain.Snapshot) { s.Expires = now })}, retention{}, "own ", 0},
		"a tag outlasts it":       {snapshots{with(old, "x", func(s *domain.Snapshot) { s.Expires, s.Tags = now, []string{"t"} }), fresh}, retention{}, "", 0},
		"a task needs it":         {snapshots{aged("named", domain.OriginRequest, 99), fresh}, retention{}, "", 0},
		"a week for a rescue":     {snapshots{aged("x", domain.OriginRestore, 169), aged("y", domain.OriginRollback, 167), fresh}, retention{}, "x ", time.Hour},
		"for ever":                {append(daily[:8:8], old, fresh), retention{hasTTL: true}, "", 0},
		"seven scheduled":         {daily, retention{}, "a ", 0},
		"by age without Keep":     {daily[4:], retention{ttl: 50 * time.Hour, hasTTL: true}, "f e ", 2 * time.Hour},
		"by count with Keep":      {daily[4:], retention{keep: 3, ttl: time.Hour, hasTTL: true}, "e ", 0},
		"damage fills no places ": {append(daily[5:8:8], with(daily[7], "bad", damaged)), retention{keep: 2}, "f ", 0},
	} {
		due, next := expired(c.snapshots, c.policy, map[string]bool{"named": true}, now)
		ids := ""
		for _, s := range due {
			ids += s.ID + " "
		}
		require.Equal(t, c.due, ids, name)
		require.Equal(t, c.next, max(next.Sub(now), 0), name)
	}
}

func TestMissedTicksCollapseIntoOne(t *testing.T) {
	now := time.Date(2030, 1, 31, 12, 30, 0, 0, time.UTC)
	policy, err := template.ParsePolicy(domain.SnapshotPolicy{Schedule: "@hourly"})
	require.NoError(t, err)
	e := &edit{records: records{agenda: &dao.Agenda{}, catalog: &dao.Catalog{Scheduled: now.Add(-100 * time.Hour)}}}
	require.Equal(t, now.Add(30*time.Minute), schedule(e, policy.Next, now))
	require.Len(t, e.agenda.Queue, 1)
	e.agenda.Queue = nil
	schedule(e, policy.Next, now.Add(time.Minute))
	require.Empty(t, e.agenda.Queue)
}

func TestHooksGoInTheOrderOfStopping(t *testing.T) {
	services := []domain.Service{{ID: "root", Settings: domain.Settings{Name: "root"}}}
	add := func(id, pause string, level uint, volume domain.Volume, dependsOn ...string) {
		s := domain.Service{ID: id, ParentServiceID: "root", Instances: 1, Settings: domain.Settings{Name: id, ImageID: "image", StartLevel: level, DependsOn: dependsOn}}
		s.Snapshot.Pause, s.Volumes = pause, []domain.Volume{volume}
		services = append(services, s)
	}
	data, scratch := domain.Volume{ResourcePath: "data", ContainerPath: "/data"}, domain.Volume{Type: "tmp", ContainerPath: "/scratch"}
	add("db", "flush", 1, data)
	add("queue", "flush", 2, data)
	add("api", "flush", 0, scratch)
	add("proxy", "", 0, scratch, "api")
	add("front", "flush", 0, scratch, "proxy")
	add("writer", "", 0, data)
	add("reader", "", 0, domain.Volume{ResourcePath: "data", ContainerPath: "/data", ReadOnly: true})
	revision, host := &dao.Revision{Tree: template.NewTree(services)}, &dao.Host{Host: domain.Host{ID: "h"}, Alive: true}
	var instances []instance
	for _, s := range services[1:] {
		instances = append(instances, describe(&domain.Assignment{Service: s.ID}, host, revision))
	}
	only := func(hooks bool, ids ...string) stage { return stage{hooks, map[string][]string{"h": ids}} }
	require.Equal(t, []stage{only(true, "front"), only(true, "api"), only(true, "queue"), only(true, "db"), only(false, "writer")}, stages(instances, []string{"h"}, true))
	require.Equal(t, []stage{only(false, "db", "queue", "writer")}, stages(instances, []string{"h"}, false))
	require.Equal(t, []stage{{services: map[string][]string{"other": nil}}}, stages(instances, []string{"other"}, false), "for its shells")
}
