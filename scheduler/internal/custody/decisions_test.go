package custody

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
	"serviced/internal/retention"
	"serviced/internal/vault"
)

func TestExpiryLeavesWhatATaskNeedsAndSaysWhenToLookAgain(t *testing.T) {
	now := time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)
	aged := func(id string, hours int) domain.Snapshot {
		return domain.Snapshot{ID: id, Store: "local", Origin: domain.OriginRequest, TakenAt: now.Add(-time.Duration(hours) * time.Hour)}
	}
	catalog := &dao.Catalog{Snapshots: []domain.Snapshot{aged("named", 99), aged("old", 13), aged("next", 2), aged("newest", 1)}, Discarded: map[string][]string{}}
	require.Equal(t, now.Add(10*time.Hour), expire(catalog, template.Policy{}, retention.Grace{}, map[string]bool{"named": true}, now))
	require.Equal(t, []string{"old"}, catalog.Discarded["local"])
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

func TestALeapOfTheClockExpiresNoSnapshotAndSilencesNoSchedule(t *testing.T) {
	now := time.Date(2030, 1, 31, 12, 30, 0, 0, time.UTC)
	root := &domain.Service{Settings: domain.Settings{SnapshotPolicy: domain.SnapshotPolicy{Schedule: "@hourly"}}}
	taken := domain.Snapshot{Store: "local", Origin: domain.OriginRequest, TakenAt: now}
	e := &edit{records: records{
		app: &dao.App{Revision: &dao.Revision{Services: []*domain.Service{root}}}, agenda: &dao.Agenda{},
		catalog: &dao.Catalog{Scheduled: now, Snapshots: []domain.Snapshot{taken, taken, taken}, Discarded: map[string][]string{}},
	}}
	ahead := now.AddDate(10, 0, 0)
	require.True(t, followPolicy(e, e.app.Root().SnapshotPolicy, nil, ahead, now).After(ahead), "it does not spin")
	require.Len(t, e.catalog.Snapshots, 3)
	e.agenda.End(e.agenda.Queue[0].ID, "it failed", ahead)
	e.catalog.Retention.Reprieve = ahead

	require.Equal(t, now.Add(30*time.Minute), followPolicy(e, e.app.Root().SnapshotPolicy, nil, now, now))
	require.Equal(t, now.Add(24*time.Hour), e.catalog.Retention.Reprieve)
	require.Zero(t, queue(e, domain.Operation{Kind: domain.OperationSnapshot}, now, now), "no retry waits for that date")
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

// listingHosts is a world whose hosts all list one image.
type listingHosts struct {
	world
	hosts   []*dao.Host
	imageID string
}

func (w listingHosts) Hosts() []*dao.Host { return w.hosts }

func (w listingHosts) Stock(string) *domain.Stock {
	return &domain.Stock{Images: []domain.Image{{ID: w.imageID}}}
}

func TestARollbackAsksAHostForAStoppedServicesImageWhateverTheHostsList(t *testing.T) {
	image, host := vault.Image{ID: "sha256:one"}, &dao.Host{Alive: true}
	host.ID = "a"
	service := &domain.Service{Settings: domain.Settings{ImageID: "image"}, ImagePin: domain.ImagePin{ID: image.ID}}
	w := listingHosts{hosts: []*dao.Host{host}, imageID: image.ID}
	loads, warnings := planLoads(w, &dao.Revision{Services: []*domain.Service{service}}, []vault.Image{image}, nil, nil)
	require.Empty(t, warnings)
	require.Equal(t, map[string][]vault.Image{"a": {image}}, loads)
}
