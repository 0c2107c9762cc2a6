package facade_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func (m *master) editedWeb(change func(*domain.Service)) api.Document {
	service := m.get("web")
	change(&service)
	content, err := json.Marshal(service)
	require.NoError(m.t, err)
	return api.Document{Content: content}
}

func TestADeploymentGoesWhereItsPreviewSaid(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	request := api.Deployment{DeploymentID: "prod", Template: new(document(blog(web("v1"), "Name: huge, ImageID: v1, Instances: 1, RAMCommitment: 64G")))}
	before := s.edits()
	preview := s.outcome(s.Templates.Preview(s.ctx, request))
	assert.Equal(t, before, s.edits())
	assert.Empty(t, s.list())
	require.Len(t, preview.Apps, 1)
	assert.Equal(t, "prod/blog", preview.Apps[0].Path)
	assert.True(t, preview.Apps[0].Created)

	request.Start = true
	assert.Equal(t, preview.Warnings, s.ok(s.Templates.Deploy(s.ctx, request)).Warnings)
	s.reaches("web", api.ServiceStarted)
	require.Len(t, preview.Steps, 4)
	for _, step := range preview.Steps {
		assert.Empty(t, step.ServiceID, "its ID was only made up")
		if step.Path == "prod/blog/huge" {
			assert.Equal(t, api.ActionWait, step.Action)
			assert.Contains(t, step.Reason, "memory")
		} else {
			assert.Equal(t, step.To, s.status("web").Status[step.Index].HostName)
		}
	}
	s.refused(domain.Conflict, "deployment ID prod is in use")(s.Templates.Preview(s.ctx, request))
	request.DeploymentID, request.PoolID = "new", "nowhere"
	s.refused(domain.NotFound, `pool "nowhere"`)(s.Templates.Preview(s.ctx, request))
}

func TestAnEditIsPreviewedAndRolledOut(t *testing.T) {
	t.Parallel()
	s := running(t, web("v1"))
	id, before := s.id("web"), s.edits()
	same := s.editedWeb(func(*domain.Service) {})
	assert.False(t, s.outcome(s.Services.PreviewEdit(s.ctx, id, same)).Apps[0].Changed)
	assert.Empty(t, s.ok(s.Services.RollOutEdit(s.ctx, id, same)).IDs)

	edit := s.editedWeb(func(web *domain.Service) { web.ImageID = "v2" })
	preview := s.outcome(s.Services.PreviewEdit(s.ctx, id, edit))
	assert.Len(t, preview.Apps[0].Differences, 1)
	assert.Len(t, preview.Steps, 3)
	assert.Equal(t, before, s.edits())

	assert.Equal(t, []string{id}, s.ok(s.Services.RollOutEdit(s.ctx, id, edit)).IDs)
	assert.Equal(t, 3, s.ends(2, api.RolloutHealthy).Services[0].Updated)
	assert.Equal(t, preview.Apps[0].Differences, s.rollout(2).Differences)
	s.refused(domain.Conflict, "after this copy of it was read")(s.Services.RollOutEdit(s.ctx, id, edit))
	s.refused(domain.Invalid, "ID cannot be changed")(s.Services.PreviewEdit(s.ctx, id, s.editedWeb(func(web *domain.Service) { web.ID = "other" })))
}

func TestABadEditThatIsRolledOutIsReverted(t *testing.T) {
	t.Parallel()
	s := running(t, web("v1"))
	s.ok(s.Services.RollOutEdit(s.ctx, s.id("web"), s.editedWeb(func(web *domain.Service) { web.ImageID = "crash" })))
	s.ends(s.ends(2, api.RolloutReverted).RevertedBy, api.RolloutHealthy)
	assert.Equal(t, []string{"3 automatic revert to 1: healthy", "2 edit of web: reverted", "1 apply: healthy"}, s.history())
	assert.Equal(t, "v1", s.get("web").ImageID)
}

func TestACompiledComposeFileDeploys(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	compiled, err := m.Templates.Compile(m.ctx, api.Source{
		File: document("services:\n  web: {image: 'nginx:$TAG'}\n"), Project: "site", Variables: map[string]string{"TAG": "1.27"},
	})
	require.NoError(t, err)
	assert.True(t, compiled.Compose)
	m.ok(m.Templates.Deploy(m.ctx, api.Deployment{DeploymentID: "prod", Template: &compiled.Template}))
	assert.Equal(t, "nginx:1.27", m.get("prod/site/web").ImageID)

	compiled, err = m.Templates.Compile(m.ctx, api.Source{File: document(shop)})
	require.NoError(t, err)
	assert.Equal(t, api.Compiled{Name: "shop", Template: document(shop)}, compiled)
	m.refused(domain.Invalid, "app.yaml:2")(m.Templates.Compile(m.ctx, api.Source{File: document("services:\n  web: {image: [7]}\n")}))
}
