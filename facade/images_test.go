package facade_test

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/rpc"
	"serviced/internal/terminal"
)

func imageID(digit string) string { return "sha256:" + strings.Repeat(digit, 64) }

// tagged is an image that got its tag on that day.
func tagged(digit, tag string, day int) domain.Image {
	return domain.Image{ID: imageID(digit), Tags: []string{tag}, TaggedAt: time.Date(2030, 1, day, 0, 0, 0, 0, time.UTC)}
}

func (h *host) has(images ...domain.Image) {
	require.NoError(h.t, h.session.SetStock(h.ctx, &domain.Stock{Images: images}))
	h.sync()
}

func (m *master) pin(name string) string { return m.get(name).ImagePin.ID }

func (h *host) spec(a domain.Assignment) (*domain.InstanceSpec, error) {
	return h.Members.Spec(h.ctx, h.id, a.SpecRequest())
}

func TestApplyPinsTheImageThatWasTaggedLast(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	old, builder := m.addHost("old"), m.addHost("builder")
	old.has(tagged("1", "app:latest", 1))
	text := blog(web("docker.io/library/app"))
	assert.Empty(t, m.apply(text).Warnings)
	assert.Equal(t, imageID("1"), m.pin("web"))

	pushed := tagged("1", "app:latest", 1)
	pushed.Digests = []string{"app@" + imageID("d")}
	old.has(pushed)
	assert.False(t, m.apply(text).Apps[0].Changed, "a digest is no new image")

	builder.has(tagged("2", "app:latest", 2), tagged("3", "other:1", 3))
	m.ok(m.edit("web", func(s *domain.Service) { s.Description, s.ImagePin = "edited", domain.ImagePin{ID: imageID("9")} }))
	assert.Equal(t, imageID("1"), m.pin("web"), "an edit neither resolves the name nor takes a pin")
	m.ok(m.Services.Add(m.ctx, api.NewService{ParentID: m.id("blog"), Name: "added", ImageID: "docker.io/library/app"}))
	assert.Equal(t, imageID("1"), m.pin("added"), "one name is one image in an application")

	moved := m.apply(text)
	assert.Contains(t, moved.Apps[0].Differences,
		domain.Difference{Service: "prod/blog/web", Change: domain.Changed, Key: "ImagePin", Old: "111111111111", New: "222222222222"})
	assert.Regexp(t, "hosts disagree.*222222222222 from builder.* on old", moved.Warnings)

	builder.session.Close()
	eventually(t, func() bool { return !m.store.Host(builder.id).Alive })
	assert.False(t, m.apply(text).Apps[0].Changed, "losing the builder brings no older image back")
	builder.connect()

	m.outcome(m.Apps.Revert(m.ctx, m.id("blog"), api.Revert{Revision: 1}))
	assert.Equal(t, imageID("1"), m.pin("web"))
	m.ok(m.edit("web", func(s *domain.Service) { s.ImageID = "other:1" }))
	assert.Equal(t, imageID("3"), m.pin("web"))
}

func TestTheFirstHostToPullSettlesTheImage(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	first, second, idle := m.addHost("first"), m.addHost("second"), m.addHost("idle")
	m.apply(blog(web("app:1")))
	a, b := first.place("web", 0), second.place("web", 1)
	need := func(digit string) rpc.ImageNeed {
		return rpc.ImageNeed{App: a.App, Service: a.Service, ID: imageID(digit)}
	}
	claim := func(h *host, name, digit string) (*domain.ImagePin, error) {
		return m.Members.ClaimImage(m.ctx, h.id, rpc.ImageClaim{ImageNeed: need(digit), Name: name})
	}
	app := *m.store.App(a.App)
	app.Data.Pulled = map[string]string{"forgotten": imageID("0")}
	require.NoError(t, m.store.Update(m.ctx, func(tx *dao.Tx) error { tx.PutApp(&app); return nil }))

	m.refused(domain.NotFound, "nothing to run")(claim(idle, "app:1", "9"))
	m.refused(domain.NotFound, "nothing to run")(claim(first, "other", "9"))
	for _, offer := range []struct {
		*host
		digit string
	}{{first, "1"}, {second, "2"}} {
		winner, err := claim(offer.host, "app:1", offer.digit)
		require.NoError(t, err)
		assert.Equal(t, imageID("1"), winner.ID)
	}
	assert.Equal(t, map[string]string{"app:1": imageID("1")}, m.store.App(a.App).Data.Pulled)
	spec, err := second.spec(b)
	require.NoError(t, err)
	assert.Equal(t, imageID("1"), spec.ImagePin.ID)

	first.has(tagged("1", "app:1", 1), tagged("5", "private", 1))
	assert.Empty(t, m.apply(blog(web("app:1"))).Apps[0].Differences)

	sources, err := m.Members.ImageSources(m.ctx, second.id, need("1"))
	require.NoError(t, err)
	assert.Equal(t, []rpc.ImageSource{{HostID: first.id, Name: "first", Address: "first:4979"}}, sources.Hosts)
	m.refused(domain.NotFound, "nothing to run")(m.Members.ImageSources(m.ctx, second.id, need("5")))
	m.refused(domain.NotFound, "nothing to run")(m.Members.ImageSources(m.ctx, idle.id, need("1")))

	// A shell's ticket is good for its host and its image only.
	order, err := m.shellOrder(a.Service)
	require.NoError(t, err)
	_, hostID := rpc.Bearer(m.passName(order.Spec.Pass))
	vouch := func(hostID, digit string) error {
		return m.Members.VouchForImage(m.ctx, rpc.ImageRequest{HostID: hostID, ImageNeed: rpc.ImageNeed{ID: imageID(digit), Ticket: order.Spec.Shell.Ticket}})
	}
	require.NoError(t, vouch(hostID, "1"))
	require.Error(t, vouch(hostID, "5"))
	require.Error(t, vouch(idle.id, "1"))
}

func (m *master) passName(pass *domain.Pass) string {
	cert, err := x509.ParseCertificate(pass.Cert)
	require.NoError(m.t, err)
	return cert.DNSNames[0]
}

// shellOrder is what a host is sent for a shell.
func (m *master) shellOrder(serviceID string) (order domain.TaskOrder, err error) {
	agents := &orderTaker{frames: make(chan terminal.Frame, 1)}
	_, err = facade.New(facade.Config{Store: m.store, Agents: agents}).Instances.Exec(m.ctx, serviceID, api.Exec{Mode: api.ExecShell}, mute{})
	if domain.KindOf(err) != domain.Uncertain {
		return order, err
	}
	return order, (<-agents.frames).Decode(&order)
}

func TestSpecsAndShellsFollowTheVolumes(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	home, other := m.addHost("home"), m.addHost("other")
	m.apply(blog("Name: db, ImageID: x, Instances: 1, Volumes: [{ResourcePath: data, ContainerPath: /data}]"))
	id, pool := m.id("db"), &m.store.Pool(domain.DefaultPool).Pool
	change := func(edit func(*domain.Data)) {
		require.NoError(t, m.store.Update(m.ctx, func(tx *dao.Tx) error {
			h := m.store.Holdings(m.id("blog"))
			data := h.Data.Clone()
			edit(&data)
			tx.SetData(h, data)
			return nil
		}))
		m.sync()
	}
	m.refused(domain.Conflict, "does not exist yet")(m.shellOrder(id))

	live := domain.LiveVolume{Copy: domain.Copy{Name: "data", PoolID: pool.ID, HostID: home.id}, Filled: true}
	change(func(d *domain.Data) { d.Volumes["data"] = live })
	var a domain.Assignment
	for _, h := range []*host{home, other} {
		a = h.give(id, 0)
		a.Data = m.store.AppOf(id).Data.Stamp([]string{"data"}, pool)
		h.work.Assignments[0] = a
		h.write()
	}
	spec, err := home.spec(a)
	require.NoError(t, err)
	assert.Equal(t, map[string]domain.LiveVolume{"data": live}, spec.Volumes)
	m.refused(domain.Unavailable, "on another host")(other.spec(a))
	// To a master that has missed a rollback, the next run looks like this. It must not get the copy from before.
	next := a
	next.Serial, next.Data = a.Serial+1, "restored"
	m.refused(domain.NotFound, "not assigned")(home.spec(next))
	order, err := m.shellOrder(id)
	require.NoError(t, err)
	assert.Equal(t, spec.Volumes, order.Spec.Volumes)
	m.checkPass(order.Spec.Pass, a.App, home.id)

	change(func(d *domain.Data) { d.Halted = "a rollback" })
	m.refused(domain.Conflict, "halted (a rollback)")(m.shellOrder(id))
	live.Generation, live.Locked = 1, "a move"
	change(func(d *domain.Data) { d.Halted, d.Volumes["data"] = "", live })
	m.refused(domain.Conflict, "locked (a move)")(m.shellOrder(id))
	m.refused(domain.Unavailable, "moved or restored")(home.spec(a))
}
