package facade_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/rpc"
)

func TestAContainerIsAnOperatorOfThePoolsWithAdminForAsLongAsItsOwnIsOne(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	h, other := m.addHost("h1"), m.addHost("h2")
	m.issue(m.cluster.Key.AdminToken(), "ci", domain.RoleAdmin)
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "edge"}))
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "lab", PoolChange: withAdmin(true)}))
	m.deploy("prod", shop, true)
	a := h.place("web", 1)
	from := rpc.Container{HostID: h.id, App: a.App, Service: a.Service, Index: 1}
	m.refused(domain.Forbidden, "`serviced pool set-permission default --admin`")(m.Access.Container(m.ctx, from))

	m.permit(withAdmin(true).Permissions)
	caller, err := m.Access.Container(m.ctx, from)
	require.NoError(t, err)
	assert.Equal(t, "service prod/shop/web/1", caller.String())
	assert.Equal(t, domain.Rights{Role: domain.RoleOperator, Pools: []string{"default", "lab"}}, caller.Rights)
	from.HostID = other.id
	m.refused(domain.Forbidden, "no longer belongs on host h2")(m.Access.Container(m.ctx, from))

	ctx := facade.As(m.ctx, caller)
	tokens, err := m.Access.Tokens(ctx)
	require.NoError(t, err)
	assert.Empty(t, tokens)
	m.refused(domain.Forbidden, "cannot make a credential")(m.Access.Link(ctx))
	m.ok(m.Services.Edit(ctx, m.id("db"), document("{Name: db, ImageID: mysql}")))

	stream, release := m.Access.While(ctx, caller)
	defer release()
	m.permit(withAdmin(false).Permissions)
	eventually(t, func() bool { return stream.Err() != nil })
	assert.ErrorContains(t, context.Cause(stream), "rights have changed")
	m.refused(domain.Forbidden, "rights have changed")(m.Services.Tune(ctx, m.id("web"), api.Tuning{Instances: new(3)}))
}
