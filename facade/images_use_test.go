package facade_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/domain/api"
)

func TestAnImageReplacesThoseOfItsLastName(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.addHost("a").has(tagged("1", "team/core:2", 1))
	m.deploy("prod", `{Name: app, Services: [{Name: app, ImageID: "localhost:5000/abc/core", Services: [
		{Name: one, ImageID: "old/base:1"}, {Name: two, ImageID: "base"}, {Name: other, ImageID: "core/other"}]}]}`, false)
	use := func(request api.ImageUse) (api.Result, error) { return m.Apps.UseImage(m.ctx, m.id("two"), request) }
	request := api.ImageUse{Image: "team/core:2", Replace: []string{"any/base"}, ServiceID: m.id("one")}
	assert.Equal(t, []string{m.id("app"), m.id("one")}, m.ok(use(request)).IDs)
	assert.Equal(t, imageID("1"), m.pin("one"))
	assert.Empty(t, m.ok(use(request)).IDs)
	request.ServiceID = ""
	assert.Equal(t, []string{m.id("two")}, m.ok(use(request)).IDs)

	assert.Contains(t, m.ok(use(api.ImageUse{Image: "unknown"})).Warnings[0], "nothing changed")
	m.refused(domain.Conflict, "cannot")(use(api.ImageUse{Image: "team/core:3"}))
	m.refused(domain.Invalid, "not an image name")(use(api.ImageUse{Image: "Core"}))
	assert.Equal(t, "team/core:2", m.get("app").ImageID)
}
