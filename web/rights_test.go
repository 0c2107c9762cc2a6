package web

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// ownAffair reports whether a route concerns only the caller's own credentials.
func ownAffair(route route) bool {
	return strings.HasPrefix(route.name, "session.") || strings.HasPrefix(route.name, "token.")
}

// leastRights restates docs/access.md by hand, so that a slip in the table shows, and a new route fails until it has been thought about.
func leastRights() map[string]domain.Rights {
	least := map[string]domain.Rights{}
	grant := func(rights domain.Rights, operations string) {
		for name := range strings.FieldsSeq(operations) {
			least[name] = rights
		}
	}
	inPool := func(role domain.Role) domain.Rights { return domain.Rights{Role: role, Pools: []string{"blue"}} }
	grant(inPool(domain.RoleViewer), `
		session.logout session.me session.password session.link token.list token.create token.revoke api.describe
		cluster.status cluster.changes cluster.overview cluster.placements cluster.usage cluster.waiting history.search
		strategy.list pool.list pool.get pool.usage ip.list host.list host.get host.key host.instances host.usage
		template.list template.get secret.list certificate.list store.list app.revisions app.rollout
		service.list service.find service.get service.status service.statuses service.why service.usage service.endpoints
		service.public-endpoints public-endpoint.list instance.logs instance.run-logs
		job.list job.get job.groups schedule.list snapshot.list volume.list volume.status operation.list operation.get
		deployment.status legacy.absent`)
	grant(domain.Rights{Role: domain.RoleViewer}, `cluster.parts history.stores`)
	grant(inPool(domain.RoleOperator), `
		pool.rebalance host.cordon host.uncordon host.drain card.disable card.enable card.drain
		template.compile template.preview template.deploy app.apply app.import app.revert app.promote secret.set secret.remove image.commit image.use
		service.add service.clone service.edit service.preview service.tune service.remove service.exec service.migrate
		service.start service.stop service.pause service.restart service.clear-emergency
		service.assign-ip service.set-ip service.remove-ip public-endpoint.add public-endpoint.switch public-endpoint.remove
		job.run job.loadtest job.stop schedule.pause schedule.resume schedule.trigger schedule.remove operation.cancel
		snapshot.add snapshot.remove snapshot.rollback snapshot.tag snapshot.untag snapshot.verify snapshot.verify-all
		volume.move volume.remove volume.restore`)
	grant(domain.Rights{Role: domain.RoleOperator}, `template.add template.remove`)
	grant(inPool(domain.RoleAdmin), `
		pool.change ip.add ip.remove host.add host.reset-key host.change host.remove host.declare-gone join-token.create join-token.list join-token.revoke`)
	grant(domain.Rights{Role: domain.RoleAdmin}, `
		cluster.checkup cluster.confirm cluster.recover master.remove pool.add pool.remove metrics.access user.list user.add user.change user.remove
		certificate.add certificate.remove store.add store.remove store.use store.set-keys
		backup.estimate backup.take backup.download backup.restore backup.list backup.status`)
	return least
}

// The handlers are replaced by one that only shows that it was reached, so that even the most drastic route can be tried as an admin.
func TestEveryRouteAdmitsExactlyThoseWithItsRights(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t)
	table := everyRoute()
	for i := range table {
		table[i].handler.serve = func(context.Context, *request) (any, error) {
			return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Route", table[i].path)
				w.WriteHeader(http.StatusTeapot)
			}), nil
		}
	}
	c.handler = newServer(table, c.f.Access, slog.New(slog.DiscardHandler))

	revoked := c.token(domain.RoleAdmin, "covert")
	c.did(c.f.Access.RevokeToken(t.Context(), "ci-admin-covert"))
	joining, err := c.f.Hosts.Token(t.Context(), api.TokenRequest{Master: true})
	require.NoError(t, err)
	holders := map[string]domain.Rights{"": {}, "a guess": {}, revoked: {}, joining.Token: {}, c.store.Cluster().HostPassword(c.blue.host): {}}
	for _, role := range domain.Roles() {
		holders[c.token(role)] = domain.Rights{Role: role}
		holders[c.token(role, "blue")] = domain.Rights{Role: role, Pools: []string{"blue"}}
	}

	least, walked, open := leastRights(), map[string]bool{}, []string{"session.login", "cluster.version"}
	for _, route := range table {
		needed, listed := least[route.name]
		require.True(t, listed || slices.Contains(open, route.name), "add %s to leastRights", route.name)
		path, body, _ := c.aim(route, c.blue)
		for token, rights := range holders {
			want := http.StatusForbidden
			switch {
			case !listed, rights.Covers(needed):
				want = http.StatusTeapot
			case rights.Role == "":
				want = http.StatusUnauthorized
			}
			w := c.call(token, route.method, path, body)
			assert.Equal(t, want, w.Code, "%s %s as %v: %s", route.method, path, rights, w.Body)
			if want == http.StatusTeapot {
				assert.Equal(t, route.path, w.Header().Get("Route"), "an earlier route hides it")
			}
			if route.method == get && !route.handler.unsafe {
				assert.Equal(t, want, c.call(token, http.MethodHead, path, nil).Code, "HEAD of %s as %v", route.name, rights)
			}
		}
		walked[route.name] = true
	}
	assert.Len(t, walked, len(least)+len(open), "leastRights names a route that is gone")
}

func TestARouteWithoutARoleAdmitsNobody(t *testing.T) {
	t.Parallel()
	for _, needs := range []access{0, clusterWide, public | clusterWide} {
		assert.Equal(t, http.StatusForbidden, ask(serving(route{method: get, path: "/x", needs: needs}), get, "/x", nil).Code)
	}
}

func TestNoRouteLetsALimitedAdminSeeOrTouchAnotherPool(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t)
	token := c.token(domain.RoleAdmin, "blue")
	before := c.writes.Load()
	for _, route := range everyRoute() {
		path, body, aimed := c.aim(route, c.covert)
		if route.handler.out.media == mediaWebSocket || !aimed && route.method != get && (ownAffair(route) || route.name == "template.compile") {
			continue // terminals have a test of their own
		}
		if route.name == "legacy.absent" || route.name == "deployment.status" {
			continue // they read nothing
		}
		w := c.call(token, route.method, path, body)
		if aimed || route.method != get || route.needs&clusterWide != 0 {
			assert.Contains(t, []int{http.StatusForbidden, http.StatusNotFound}, w.Code, "%s: %s", route.name, w.Body)
			assert.NotRegexp(t, "covert-host|covert-prod/", w.Body.String(), route.name)
		} else {
			assert.Equal(t, http.StatusOK, w.Code, "%s: %s", route.name, w.Body)
			assert.NotRegexp(t, "covert|"+c.covert.app+"|"+c.covert.host, w.Body.String(), route.name)
		}
		if aimed && route.method == get && !route.handler.unsafe {
			own, _, _ := c.aim(route, c.blue)
			w := c.call(token, get, own, nil)
			assert.Equal(t, http.StatusOK, w.Code, "%s: %s", route.name, w.Body)
			assert.NotContains(t, w.Body.String(), "covert", route.name)
		}
	}
	assert.Equal(t, before, c.writes.Load())
	assert.Equal(t, http.StatusForbidden, c.call(token, post, "/join-tokens", api.TokenRequest{PoolID: "blue", Master: true}).Code)
	assert.Equal(t, http.StatusOK, c.call(token, post, "/join-tokens", api.TokenRequest{PoolID: "blue"}).Code)
	assert.Equal(t, http.StatusOK, c.call(token, post, "/hosts/blue-host/cards/blue-card/drain", "{}").Code)
}

func TestNoReadChangesAnything(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t)
	token := c.token(domain.RoleAdmin)
	before := c.writes.Load()
	for _, route := range everyRoute() {
		path, body, _ := c.aim(route, c.blue)
		switch {
		case route.handler.unsafe:
			c.call(token, http.MethodHead, path, nil)
		case route.method == get:
			c.call(token, get, path, nil)
			c.call(token, http.MethodHead, path, nil)
		case route.handler.harmless:
			c.call(token, route.method, path, body)
		}
		require.Equal(t, before, c.writes.Load(), route.name)
	}
	c.call(token, post, "/hosts/blue-host/cordon", nil)
	assert.Greater(t, c.writes.Load(), before, "the count sees changes")
}

func TestNoRouteShowsAViewerTheValuesInATemplate(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t)
	looking, operating := c.token(domain.RoleViewer), c.token(domain.RoleOperator)
	var revealing, legacyRevealing []string
	for _, route := range everyRoute() {
		if route.method != get || route.handler.unsafe {
			continue
		}
		path, _, _ := c.aim(route, c.blue)
		for _, path := range []string{path, strings.Replace(path, c.blue.service, c.blue.app, 1)} {
			assert.NotContains(t, c.call(looking, get, path, nil).Body.String(), hush, route.name)
			switch {
			case !strings.Contains(c.call(operating, get, path, nil).Body.String(), hush):
			case route.handler.legacy:
				legacyRevealing = append(legacyRevealing, route.path)
			default:
				revealing = append(revealing, route.name)
			}
		}
	}
	assert.Equal(t, []string{"template.get", "app.rollout", "service.get"}, slices.Compact(revealing), "hiding leaves the cache as it was")
	assert.Equal(t, []string{"/services", "/top/services", "/services/:id", "/templates", "/api/v2/services/:id/context", "/api/v2/serviceconfigs/:id.:file"}, slices.Compact(legacyRevealing))
	assert.Contains(t, c.call(looking, get, "/services/"+c.blue.service, nil).Body.String(), "PASSWORD=(hidden)")
}
