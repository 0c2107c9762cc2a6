package node

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/route"
	"serviced/node/internal/gateway"
)

func TestRoutesOutlastTheMastersAndTheAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, log := filepath.Join(t.TempDir(), "routes.json"), slog.New(slog.DiscardHandler)
		n := &network{routes: openRoutes(path, log), uplink: newUplink(nil, "", nil, log), Handle: gateway.NewHandle(gateway.Config{}, nil)}
		services := func(r *routes) []string {
			table, _ := r.Routes()
			return slices.Sorted(maps.Keys(table.Services))
		}
		added := make(chan string) // an empty ID breaks the stream
		stream := func(_ context.Context, each func(route.Update)) error {
			for id := <-added; id != ""; id = <-added {
				each(route.Update{Services: map[string]*route.Service{id: {ID: id}}})
			}
			return errors.New("the master is gone")
		}
		tell := func(ids ...string) []string {
			for _, id := range ids {
				added <- id
			}
			synctest.Wait()
			n.takeRoutes()
			return services(n.routes)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var parts sync.WaitGroup
		parts.Go(func() { n.follow(ctx, stream, await.NewSignal()) })
		parts.Go(func() { n.save(ctx) })

		assert.Equal(t, []string{"db", "web"}, tell("web", "db"))
		assert.Equal(t, []string{"db", "web"}, tell("", "", ""), "the last table stays in use")
		time.Sleep(saveEvery)
		assert.Equal(t, []string{"db", "web"}, services(openRoutes(path, log)))
		assert.Equal(t, []string{"cache"}, tell("cache"), "a new stream starts from nothing")

		n.uplink.setAhead(true)
		assert.Equal(t, []string{"cache"}, tell("", "old"))
		n.uplink.setAhead(false)
		assert.Equal(t, []string{"old"}, tell())

		cancel()
		close(added)
		parts.Wait()
		assert.Equal(t, []string{"old"}, services(openRoutes(path, log)), "the last change is saved on the way out")
	})
}

func TestTheNetworkAloneMakesNoReport(t *testing.T) {
	u := newUplink(nil, "machine", nil, nil)
	u.setNetwork(domain.HostNetwork{Mesh: "10.0.0.1:22250"}, []string{"port taken"})
	assert.Empty(t, u.reportDue)

	u.Report(domain.Report{Problems: []string{"no engine"}})
	var sent *domain.Report
	assert.NoError(t, u.send(t.Context(), false, func(_ context.Context, r *domain.Report) error { sent = r; return nil }))
	assert.Equal(t, "10.0.0.1:22250", sent.Network.Mesh)
	assert.Equal(t, []string{"no engine", "port taken"}, sent.Problems)
}
