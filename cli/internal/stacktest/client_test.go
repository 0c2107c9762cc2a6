package stacktest

// These cover the calls of the Go client that no command makes.

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func TestAProgramPreviewsAndRollsOutThroughTheClient(t *testing.T) {
	t.Parallel()
	c, ctx := startCluster(t), t.Context()
	program := c.client(c.admin().Token)

	compiled, err := program.CompileTemplate(ctx, api.Source{File: api.Document{Name: "shop.yaml", Content: []byte(shop)}})
	require.NoError(t, err)
	assert.Equal(t, "shop", compiled.Name)
	foreseen, err := program.PreviewDeployment(ctx, api.Deployment{Template: &compiled.Template, PoolID: "default", DeploymentID: "prod"})
	require.NoError(t, err)
	assert.Len(t, foreseen.Steps, 3)

	c.ok("service", "start", c.deployShop())
	before := c.awaitStarted("webhook", 1)[0]
	webhook := c.service("webhook")
	webhook.Environment = []string{"EDITED=yes"}
	content, err := json.Marshal(webhook)
	require.NoError(t, err)
	preview, err := program.PreviewEdit(ctx, webhook.ID, api.Document{Content: content})
	require.NoError(t, err)
	require.Len(t, preview.Apps, 1)
	assert.Len(t, preview.Apps[0].Differences, 1)
	assert.Empty(t, c.service("webhook").Environment)

	_, err = program.RollOutEdit(ctx, webhook.ID, api.Document{Content: content})
	require.NoError(t, err)
	c.await("the instance is replaced", func() bool { return c.awaitStarted("webhook", 1)[0].StartedAt.After(before.StartedAt) })
}

func TestAProgramReadsUseThroughTheClient(t *testing.T) {
	t.Parallel()
	c, ctx := startCluster(t), t.Context()
	program := c.client(c.admin().Token)
	c.ok("service", "start", c.deployShop())
	host, webhook := c.awaitStarted("webhook", 1)[0].HostID, c.service("webhook").ID

	instances, err := program.HostInstances(ctx, host)
	require.NoError(t, err)
	var services []string
	for _, instance := range instances {
		services = append(services, instance.ServiceID)
	}
	assert.Contains(t, services, webhook)

	hour, err := program.ClusterUsage(ctx, "1h")
	require.NoError(t, err)
	for id, use := range map[string]func(context.Context, string, string) (api.Series, error){
		"default": program.PoolUsage, host: program.HostUsage, webhook: program.ServiceUsage,
	} {
		day, err := use(ctx, id, "24h")
		require.NoError(t, err, id)
		assert.Greater(t, day.StepSeconds, hour.StepSeconds, id)
		_, err = use(ctx, "absent", "24h")
		assert.Equal(t, domain.NotFound, domain.KindOf(err), id)
	}
}
