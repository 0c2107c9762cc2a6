package facade_test

import (
	"encoding/base64"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

const usesKey = "Secrets: [{Name: key, Variable: KEY}]"

func (m *master) setSecret(name, value string) (api.Result, error) {
	return m.Secrets.Set(m.ctx, name, api.SecretValue{Value: []byte(value)})
}

func TestASecretGoesOnlyToItsHostAndStaysWhileItIsNeeded(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	h, other := m.addHost("h"), m.addHost("other")
	m.refused(domain.Invalid, "name")(m.setSecret("../key", "x"))
	m.refused(domain.Invalid, "longer than")(m.setSecret("key", string(make([]byte, domain.MaxSecretBytes+1))))
	m.ok(m.setSecret("key", string(make([]byte, domain.MaxSecretBytes))))
	m.refused(domain.Invalid, "NUL")(m.Apps.Apply(m.ctx, api.Apply{Template: document(blog(web("v1", usesKey)))}))
	assert.Empty(t, m.ok(m.setSecret("key", "first")).Warnings)
	m.apply(blog(web("v1", usesKey)))
	m.refused(domain.Invalid, "NUL")(m.setSecret("key", "a\x00b"))
	assert.Contains(t, m.ok(m.setSecret("key", "second")).Warnings[0], "keep the old value")
	assert.Empty(t, m.ok(m.setSecret("key", "second")).IDs)
	list, err := m.Secrets.List(m.ctx)
	require.NoError(t, err)
	assert.Equal(t, []string{"prod/blog/web"}, list[0].UsedBy)

	a := h.place("web", 0)
	request := a.SpecRequest()
	spec, err := m.Members.Spec(m.ctx, h.id, request)
	require.NoError(t, err)
	assert.Equal(t, "second", string(spec.Secrets[0].Value))
	m.refused(domain.NotFound, "not assigned")(m.Members.Spec(m.ctx, other.id, request))

	m.refused(domain.Conflict, "used by prod/blog/web")(m.Secrets.Remove(m.ctx, "key"))
	m.apply(blog(web("v1")))
	m.refused(domain.Conflict, "web/0 on host h")(m.Secrets.Remove(m.ctx, "key"))
	h.work.Assignments = nil
	h.write()
	m.ok(m.Secrets.Remove(m.ctx, "key"))
	m.refused(domain.NotFound, "key")(m.Secrets.Remove(m.ctx, "key"))
	m.refused(domain.NotFound, "key")(m.Apps.Revert(m.ctx, m.id("web"), api.Revert{}))
}

func TestRemovingASecretCannotRaceAnApply(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	other, _ := m.another("m2", dao.Position{})
	for range 20 {
		m.apply(blog(web("v1")))
		m.ok(m.setSecret("key", "value"))
		var applyErr, removeErr error
		var both sync.WaitGroup
		both.Go(func() { _, applyErr = m.Apps.Apply(m.ctx, api.Apply{Template: document(blog(web("v1", usesKey)))}) })
		both.Go(func() { _, removeErr = other.Secrets.Remove(m.ctx, "key") })
		both.Wait()
		require.NotEqual(t, applyErr == nil, removeErr == nil, "apply: %v, remove: %v", applyErr, removeErr)
	}
}

func TestNoValueIsInAReplyOrANodeEvenIfAnInstancePrintsIt(t *testing.T) {
	t.Parallel()
	const value = "correct-horse-battery\nstaple-of-the-second-line"
	s := running(t, web("v1"))
	s.output = "private words: " + value + "\nand again staple-of-the-second-line\n"
	s.ok(s.setSecret("key", value))
	outcome := s.apply(blog(web("crash", usesKey)))
	failed := s.ends(2, api.RolloutReverted)
	assert.Equal(t, "private words: [secret]\nand again [secret]\n", failed.Output)

	list, err := s.Secrets.List(s.ctx)
	require.NoError(t, err)
	nodes := s.dump("/serviced")
	require.Contains(t, nodes, "/serviced/secrets/key")
	stored, replies := fmt.Sprint(nodes), fmt.Sprint(outcome, failed, list, s.get("web"), s.status("web"), s.problems())
	assert.NotContains(t, stored+replies, "correct-horse")
	for _, text := range []string{value, "private words: [secret]", "is in a crash loop"} {
		assert.NotContains(t, stored, text)
		for shift := range 3 { // base64 spells a text in three ways, by where it starts
			assert.NotContains(t, stored, base64.StdEncoding.EncodeToString([]byte(text[shift:shift+12])))
		}
	}
}
