package facade_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
)

func (m *master) within(role domain.Role, pools ...string) context.Context {
	return facade.As(m.ctx, domain.Caller{User: "someone", Rights: domain.Rights{Role: role, Pools: pools}})
}

func withAdmin(on bool) api.PoolChange {
	return api.PoolChange{Permissions: api.PermissionChange{Admin: &on}}
}

func TestAPoolWithAdminIsKeptForThoseWhoHaveItsContainersRights(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	assert.Zero(t, m.store.Pool(domain.DefaultPool).Permissions)
	lesser, file := m.within(domain.RoleOperator, domain.DefaultPool), document(monitoring(plainKeys+", "+usesKey))
	m.ok(m.setSecret("key", "first"))
	assert.Empty(t, m.permit(withAdmin(true).Permissions).Warnings)
	m.ok(m.Templates.Deploy(lesser, api.Deployment{DeploymentID: "prod", Template: &file}))
	m.addHost("h1")
	ended, err := m.open(lesser, api.ExecShell, "probe")
	require.NoError(t, err, "with one such pool, its containers have no more than its operators")

	added := m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "lab", PoolChange: withAdmin(true)}))
	assert.Contains(t, strings.Join(added.Warnings, "\n"), "hosts of lab and of default can now act as operators in each other's pools")
	const cause = "can use the API in every pool with the permission Admin"
	assert.ErrorContains(t, endOf(t, ended), cause)
	refused := m.refused(domain.Forbidden, cause)
	refused(m.open(lesser, api.ExecShell, "probe"))
	refused(m.Templates.Deploy(lesser, api.Deployment{DeploymentID: "new", Template: &file}))
	refused(m.Services.Edit(lesser, m.id("page"), document("{Name: page, ImageID: other}")))
	refused(m.Jobs.Run(lesser, api.JobRun{File: document("{Name: chore, ImageID: busybox}")}))
	refused(m.Secrets.Set(lesser, "key", api.SecretValue{Value: []byte("second")}))
	m.ok(m.Services.Tune(lesser, m.id("probe"), api.Tuning{Instances: new(2)}))
	m.ok(m.Services.Edit(m.within(domain.RoleOperator, domain.DefaultPool, "lab"), m.id("page"), document("{Name: page, ImageID: other}")))

	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "edge"}))
	refused(m.Pools.Change(m.within(domain.RoleAdmin, "edge"), "edge", withAdmin(true)))
	refused(m.Hosts.Token(m.within(domain.RoleAdmin, "lab"), api.TokenRequest{PoolID: "lab"}))
	m.ok(m.Pools.Change(m.within(domain.RoleAdmin, "lab"), "lab", withAdmin(false)))
	m.ok(m.Services.Edit(lesser, m.id("page"), document("{Name: page, ImageID: nginx}")))
}
