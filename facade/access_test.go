package facade_test

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/pki"
)

const goodPassword = "correct horse"

func fromAddress(last byte) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, last}) }

func (m *master) addUser(name string, role domain.Role, pools ...string) {
	m.ok(m.Access.AddUser(m.ctx, api.NewUser{Name: name, Password: goodPassword, Rights: domain.Rights{Role: role, Pools: pools}}))
}

func (m *master) signIn(name string) (secret string) {
	session, err := m.Access.Login(m.ctx, api.Login{Name: name, Password: goodPassword}, fromAddress(1))
	require.NoError(m.t, err)
	return session.Token
}

// bearing is the context of a request that shows a secret.
func (m *master) bearing(secret string) context.Context {
	m.t.Helper()
	caller, err := m.Access.Bearer(m.ctx, secret)
	require.NoError(m.t, err)
	return facade.As(m.ctx, caller)
}

func (m *master) turnsAway(secrets ...string) {
	m.t.Helper()
	for _, secret := range secrets {
		m.refused(domain.Unauthenticated, "")(m.Access.Bearer(m.ctx, secret))
	}
}

func (m *master) issue(by, name string, role domain.Role) (secret string) {
	issued, err := m.Access.CreateToken(m.bearing(by), api.NewToken{Name: name, Rights: domain.Rights{Role: role}})
	require.NoError(m.t, err)
	return issued.Secret
}

func (m *master) linkCode(by string) string {
	link, err := m.Access.Link(m.bearing(by))
	require.NoError(m.t, err)
	return strings.TrimPrefix(link.Path, "/sign-in#code=")
}

func (m *master) redeem(code string) (secret string) {
	session, err := m.Access.Login(m.ctx, api.Login{Code: code}, fromAddress(1))
	require.NoError(m.t, err)
	return session.Token
}

func TestOnlyTheClustersOwnAdminTokenWorks(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	admin := m.cluster.Key.AdminToken()
	assert.Equal(t, "token admin", facade.CallerOf(m.bearing(admin)).String())
	m.turnsAway("", admin[1:], admin+"0", pki.TokenHash(admin), pki.NewKey().AdminToken(), m.cluster.Key.NewSecret())
}

func TestUnfitUsersAreRefused(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.addUser("oncall", domain.RoleAdmin)
	viewer := domain.Rights{Role: domain.RoleViewer}
	for text, user := range map[string]api.NewUser{
		"a-z":               {Name: "On/Call", Password: goodPassword, Rights: viewer},
		"cluster itself":    {Name: "serviced", Password: goodPassword, Rights: viewer},
		"at least 8":        {Name: "ci", Password: "short", Rights: viewer},
		`not "root"`:        {Name: "ci", Password: goodPassword, Rights: domain.Rights{Role: "root"}},
		`no pool "nowhere"`: {Name: "ci", Password: goodPassword, Rights: domain.Rights{Role: domain.RoleViewer, Pools: []string{"nowhere"}}},
	} {
		m.refused(domain.Invalid, text)(m.Access.AddUser(m.ctx, user))
	}
	m.refused(domain.Conflict, "exists")(m.Access.AddUser(m.ctx, api.NewUser{Name: "oncall", Password: goodPassword, Rights: viewer}))
	assert.Len(t, m.store.Users(), 1)
	assert.Empty(t, m.ok(m.Access.ChangeUser(m.ctx, "oncall", api.UserChange{Role: new(domain.RoleAdmin)})).IDs)
	assert.Len(t, m.ok(m.Access.RemoveUser(m.ctx, "oncall")).Warnings, 1, "that was the last admin")
}

func TestASessionHoldsOnEveryMasterUntilItsUserGoes(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	other, _ := m.another("m2", dao.Position{})
	m.addUser("oncall", domain.RoleOperator)
	session := other.signIn(" OnCall")
	token := m.issue(session, "ci", domain.RoleOperator)

	lasting := func(secret string) context.Context {
		ctx, release := other.Access.While(m.ctx, facade.CallerOf(other.bearing(secret)))
		t.Cleanup(release)
		return ctx
	}
	terminal := lasting(token)
	m.addUser("auditor", domain.RoleViewer)
	require.NoError(t, terminal.Err())
	m.ok(m.Access.ChangeUser(m.ctx, "oncall", api.UserChange{Role: new(domain.RoleViewer)}))
	<-terminal.Done()
	assert.Equal(t, domain.Forbidden, domain.KindOf(context.Cause(terminal)))
	assert.Equal(t, domain.RoleViewer, facade.CallerOf(other.bearing(token)).Role)

	stream := lasting(session)
	m.ok(m.Access.RemoveUser(m.ctx, "oncall"))
	<-stream.Done()
	m.addUser("oncall", domain.RoleAdmin)
	m.turnsAway(session, token)
}

func TestWithoutTheCoordinatorTheCacheAnswers(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	other, stop := m.another("m2", dao.Position{})
	admin := m.cluster.Key.AdminToken()
	early := other.issue(admin, "early", domain.RoleViewer)
	stop()
	late := m.issue(admin, "late", domain.RoleViewer)
	assert.Equal(t, "early", facade.CallerOf(other.bearing(early)).Token)
	other.refused(domain.Unavailable, "cannot check")(other.Access.Bearer(m.ctx, late))
}

func TestATokenNeverExceedsItsUser(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "edge"}))
	m.addUser("oncall", domain.RoleOperator, "edge")
	session := m.signIn("oncall")
	create := func(by string, role domain.Role, pools ...string) (api.IssuedToken, error) {
		return m.Access.CreateToken(m.bearing(by), api.NewToken{Name: "ci", Rights: domain.Rights{Role: role, Pools: pools}})
	}
	m.refused(domain.Forbidden, "rights that you lack")(create(session, domain.RoleAdmin))
	m.refused(domain.Forbidden, "rights that you lack")(create(session, domain.RoleViewer, "default"))
	token := m.issue(session, "ci", domain.RoleViewer)
	assert.Equal(t, domain.Rights{Role: domain.RoleViewer, Pools: []string{"edge"}}, facade.CallerOf(m.bearing(token)).Rights)
	m.refused(domain.Conflict, "already")(create(session, domain.RoleViewer))

	browser := m.redeem(m.linkCode(token))
	assert.Equal(t, "oncall (token ci)", facade.CallerOf(m.bearing(browser)).String())
	assert.Equal(t, domain.RoleViewer, facade.CallerOf(m.bearing(browser)).Role)
	for _, secret := range []string{token, browser} {
		m.refused(domain.Forbidden, "cannot make another")(create(secret, domain.RoleViewer))
	}
	m.ok(m.Access.ChangeUser(m.ctx, "oncall", api.UserChange{Pools: &[]string{"default"}}))
	m.turnsAway(token, browser)
}

func TestWhoSeesAndRevokesWhichTokens(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.addUser("oncall", domain.RoleAdmin, "default")
	admin, session := m.cluster.Key.AdminToken(), m.signIn("oncall")
	m.issue(admin, "backups", domain.RoleAdmin)
	m.issue(session, "deploys", domain.RoleOperator)
	wall := m.issue(session, "wall", domain.RoleViewer)
	for secret, count := range map[string]int{admin: 3, session: 2, wall: 1} {
		tokens, err := m.Access.Tokens(m.bearing(secret))
		require.NoError(t, err)
		assert.Len(t, tokens, count)
	}
	m.refused(domain.NotFound, "not found")(m.Access.RevokeToken(m.bearing(session), "backups"))
	m.refused(domain.NotFound, "not found")(m.Access.RevokeToken(m.bearing(wall), "deploys"))

	browser, code := m.redeem(m.linkCode(wall)), m.linkCode(wall)
	m.ok(m.Access.RevokeToken(m.bearing(session), "wall"))
	m.turnsAway(wall, browser)
	m.refused(domain.Unauthenticated, "link")(m.Access.Login(m.ctx, api.Login{Code: code}, fromAddress(1)))
}

func TestATokenEndsWithItsTime(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	issued, err := m.Access.CreateToken(m.bearing(m.cluster.Key.AdminToken()), api.NewToken{Name: "brief", Rights: domain.Rights{Role: domain.RoleViewer}, TTL: "300ms"})
	require.NoError(t, err)
	stream, release := m.Access.While(m.ctx, domain.Caller{Rights: issued.Rights, Ticket: pki.TokenHash(issued.Secret)})
	defer release()
	<-stream.Done()
	assert.False(t, time.Now().Before(issued.Expires))
	m.turnsAway(issued.Secret)
}

func TestALinkWorksOnceAcrossMasters(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	other, _ := m.another("m2", dao.Position{})
	code := m.linkCode(m.cluster.Key.AdminToken())
	m.turnsAway(code)
	var admitted atomic.Int32
	var tries sync.WaitGroup
	for _, at := range []*master{m, other, m, other} {
		tries.Go(func() {
			if _, err := at.Access.Login(m.ctx, api.Login{Code: code, Browser: true}, fromAddress(1)); err == nil {
				admitted.Add(1)
			} else {
				assert.ErrorContains(t, err, "used already")
			}
		})
	}
	tries.Wait()
	assert.EqualValues(t, 1, admitted.Load())

	for range 30 {
		code = m.linkCode(m.cluster.Key.AdminToken())
	}
	assert.Len(t, m.store.Tickets(), 1+20, "the oldest links make way")
	m.bearing(m.redeem(code))
}

func TestANewPasswordEndsOtherSessions(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.addUser("oncall", domain.RoleViewer)
	here := m.signIn("oncall")
	there, token := m.redeem(m.linkCode(here)), m.issue(here, "ci", domain.RoleViewer)
	change := func(by, old string) (api.Result, error) {
		return m.Access.ChangePassword(m.bearing(by), api.PasswordChange{Old: old, New: "battery staple"}, fromAddress(1))
	}
	m.refused(domain.Invalid, "present password is wrong")(change(here, "a guess"))
	m.refused(domain.Invalid, "a token has no password")(change(token, goodPassword))
	m.ok(change(here, goodPassword))
	m.turnsAway(there)
	m.bearing(here)

	m.ok(m.Access.ChangeUser(m.ctx, "oncall", api.UserChange{Password: new(goodPassword)}))
	m.turnsAway(here)
	m.bearing(token)
}

func TestStrangersCannotLockAUserOut(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.addUser("oncall", domain.RoleViewer)
	m.signIn("oncall")
	_, unknown := m.Access.Login(m.ctx, api.Login{Name: "nobody", Password: "a guess"}, fromAddress(2))
	_, wrong := m.Access.Login(m.ctx, api.Login{Name: "oncall", Password: "a guess"}, fromAddress(2))
	assert.Equal(t, unknown, wrong)

	overlong := fmt.Sprintf("%2000s", "") // fails without the wait for a hash
	for last := byte(3); domain.KindOf(wrong) != domain.Throttled; last++ {
		require.Less(t, last, byte(100))
		_, wrong = m.Access.Login(m.ctx, api.Login{Name: "oncall", Password: overlong}, fromAddress(last))
	}
	m.signIn("oncall")
}
