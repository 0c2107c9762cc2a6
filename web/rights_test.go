package web

import (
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

// policy restates docs/access.md, so that a slip in the table shows.
func policy(route route) domain.Role {
	area, _, _ := strings.Cut(route.name, ".")
	switch {
	case area == "user", area == "backup", area == "metrics":
		return domain.RoleAdmin
	case ownAffair(route), route.method == get && route.handler.out.media != mediaWebSocket:
		return domain.RoleViewer
	case slices.Contains([]string{"pool.rebalance", "host.cordon", "host.uncordon", "host.drain", "card.disable", "card.enable", "card.drain"}, route.name):
		return domain.RoleOperator
	case slices.Contains([]string{"cluster", "master", "pool", "ip", "host", "join-token", "certificate", "store"}, area):
		return domain.RoleAdmin
	default:
		return domain.RoleOperator
	}
}

func TestEveryRouteRefusesWhoeverLacksItsRole(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t)
	tokens := map[domain.Role]string{"": "", domain.RoleViewer: c.token(domain.RoleViewer), domain.RoleOperator: c.token(domain.RoleOperator)}
	before := c.writes.Load()
	for _, route := range allRoutes() {
		if route.needs == public {
			assert.Equal(t, "session.login", route.name)
			continue
		}
		needed := policy(route)
		require.NoError(t, route.permit(domain.Caller{Rights: domain.Rights{Role: needed}}), route.name)
		for role, token := range tokens {
			if role.Covers(needed) {
				continue
			}
			want := http.StatusForbidden
			if token == "" {
				want = http.StatusUnauthorized
			}
			path, body, _ := c.aim(route, c.blue)
			assert.Equal(t, want, c.call(token, route.method, path, body).Code, "%s as %q", route.name, role)
		}
	}
	assert.Equal(t, before, c.writes.Load())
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
	for _, route := range allRoutes() {
		path, body, aimed := c.aim(route, c.covert)
		if route.handler.out.media == mediaWebSocket || !aimed && route.method != get && (ownAffair(route) || route.name == "template.compile") {
			continue // terminals have a test of their own
		}
		w := c.call(token, route.method, path, body)
		if aimed || route.method != get || route.needs&clusterWide != 0 {
			assert.Contains(t, []int{http.StatusForbidden, http.StatusNotFound}, w.Code, "%s: %s", route.name, w.Body)
			assert.NotRegexp(t, "covert-host|covert-prod/", w.Body.String(), route.name)
		} else {
			assert.Equal(t, http.StatusOK, w.Code, "%s: %s", route.name, w.Body)
			assert.NotRegexp(t, "covert|"+c.covert.app+"|"+c.covert.host, w.Body.String(), route.name)
		}
		if aimed && route.method == get {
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
	for _, route := range allRoutes() {
		path, body, _ := c.aim(route, c.blue)
		switch {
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
	var revealing []string
	for _, route := range allRoutes() {
		if route.method != get {
			continue
		}
		path, _, _ := c.aim(route, c.blue)
		for _, path := range []string{path, strings.Replace(path, c.blue.service, c.blue.app, 1)} {
			assert.NotContains(t, c.call(looking, get, path, nil).Body.String(), hush, route.name)
			if strings.Contains(c.call(operating, get, path, nil).Body.String(), hush) {
				revealing = append(revealing, route.name)
			}
		}
	}
	assert.Equal(t, []string{"template.get", "app.rollout", "service.get"}, slices.Compact(revealing), "hiding leaves the cache as it was")
	assert.Contains(t, c.call(looking, get, "/services/"+c.blue.service, nil).Body.String(), "PASSWORD=(hidden)")
}
