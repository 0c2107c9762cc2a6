package vip

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

const rivalMAC = "02:00:00:00:00:99"

func claimOf(ip string, manner domain.Manner) domain.Claim {
	return domain.Claim{VirtualIP: domain.VirtualIP{IP: ip, Netmask: "255.255.255.0", BindInterface: "eth0"}, Manner: manner}
}

// when picks moments, in milliseconds.
type when func(ms int) bool

func during(from, to int) when    { return func(ms int) bool { return from <= ms && ms <= to } }
func at(moment int) when          { return during(moment, moment) }
func since(from int) when         { return during(from, 1<<30) }
func (w when) has(ms int) bool    { return w != nil && w(ms) }
func each(period int) when        { return func(ms int) bool { return ms > 0 && ms%period == 0 } }
func (w when) and(v when) when    { return func(ms int) bool { return w(ms) && v(ms) } }
func moment(ms int) time.Time     { return time.Unix(1e9, 0).Add(time.Duration(ms) * time.Millisecond) }
func millis(moments []int) string { return strings.Trim(fmt.Sprint(moments), "[]") }

type scenario struct {
	manner                         domain.Manner
	adopted                        bool
	confirmed, rival, down, frozen when
	until                          int
}

type trace struct {
	changes                         string // +ms for each time that it is bound, and -ms for each that it is unbound
	renewals, announcements, probes []int
	holding                         domain.Holding
}

func (s scenario) play() (got trace) {
	a := address{claim: claimOf("10.0.0.9", s.manner)}
	if s.adopted {
		a = adopted(a.claim, moment(0))
	}
	var confirmed time.Time
	for ms := 0; ms <= s.until; ms += 50 {
		if s.frozen.has(ms) {
			continue
		}
		if s.confirmed.has(ms) {
			confirmed = moment(ms)
		}
		f := facts{now: moment(ms), confirmed: confirmed, jitter: 500 * time.Millisecond}
		if s.rival.has(ms) {
			f.rival = rivalMAC
		}
		if s.down.has(ms) {
			f.obstacle.Problem = "down"
		}
		was := a.bound
		do := a.step(f)
		switch {
		case do.unbind:
			got.changes += fmt.Sprintf(" -%d", ms)
		case do.bind && !was:
			got.changes += fmt.Sprintf(" +%d", ms)
		case do.bind:
			got.renewals = append(got.renewals, ms)
		}
		if do.announce {
			got.announcements = append(got.announcements, ms)
		}
		if do.probe {
			got.probes = append(got.probes, ms)
		}
	}
	got.changes, got.holding = strings.TrimSpace(got.changes), a.holding()
	return got
}

func TestWhenAnAddressIsBound(t *testing.T) {
	const answers = "another machine (MAC " + rivalMAC + ") answers for 10.0.0.9 on eth0"
	always, bound := since(0), domain.Holding{Bound: true}
	for _, c := range []struct {
		name string
		scenario
		changes string
		holding domain.Holding
	}{
		{"after probes that nobody answers", scenario{until: 1000}, "+300", bound},
		{"not while a machine answers", scenario{confirmed: always, rival: each(50), until: 9000}, "",
			domain.Holding{Taken: true, Problem: answers + "; take the address off that machine, or choose another"}},
		{"once the machine has gone", scenario{confirmed: always, rival: at(50), until: 1000}, "+850", bound},
		{"at once in a take-over", scenario{manner: domain.TakeOver, confirmed: always, rival: during(0, 4000), until: 4500}, "+0", bound},
		{"not in a take-over that is stale", scenario{manner: domain.TakeOver, rival: always, until: 9000}, "",
			domain.Holding{Problem: answers + ", and ZooKeeper has yet to confirm that it belongs on this host"}},
		{"with no alarm before a take-over is confirmed", scenario{manner: domain.TakeOver, rival: at(50), until: 200}, "", domain.Holding{}},
		{"as soon as a take-over is confirmed", scenario{manner: domain.TakeOver, confirmed: since(700), rival: always, until: 1000}, "+700", bound},
		{"beside a machine that never lets go", scenario{manner: domain.TakeOver, confirmed: always, rival: each(2000), until: 8000}, "+0",
			domain.Holding{Bound: true, Taken: true, Problem: answers + " as well; take the address off that machine"}},
		{"alone again", scenario{manner: domain.TakeOver, confirmed: always, rival: during(0, 8000), until: 14000}, "+0", bound},
		{"through an outage of the coordinator", scenario{confirmed: at(0), until: 90000}, "+300", bound},
		{"not against a rival once the confirmation is old", scenario{confirmed: at(0), rival: at(2000), until: 4000}, "+300 -2000",
			domain.Holding{Problem: answers + ", and ZooKeeper has yet to confirm that it belongs on this host"}},
		{"again when confirmed again", scenario{confirmed: since(3000), rival: since(2000), until: 4000}, "+300 -2000 +3000", bound},
		{"again once the rival has long been silent", scenario{rival: each(1000).and(during(2000, 5000)), until: 9000}, "+300 -2000 +7800", bound},
		{"not by a stand-by while the holder answers", scenario{manner: domain.StandBy, confirmed: always, rival: always, until: 9000}, "", domain.Holding{}},
		{"by a stand-by until the holder is back", scenario{manner: domain.StandBy, confirmed: always, rival: since(1000), until: 9000}, "+300 -1000", domain.Holding{}},
		{"only after probes when thawed", scenario{manner: domain.TakeOver, confirmed: at(0), frozen: during(100, 5000), until: 6000}, "+0 -5050 +5400", bound},
		{"not on probes from before a freeze", scenario{frozen: during(250, 5000), until: 6000}, "+5350", bound},
		{"without a gap when adopted", scenario{adopted: true, until: 9000}, "", bound},
		{"not while the interface is down", scenario{down: since(1000), until: 2000}, "+300 -1000", domain.Holding{Problem: "down"}},
		{"again when it is up", scenario{down: during(1000, 2000), until: 3000}, "+300 -1000 +2350", bound},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := c.play()
			assert.Equal(t, c.changes, got.changes)
			assert.Equal(t, c.holding, got.holding)
		})
	}
}

func TestWhatAHolderSends(t *testing.T) {
	for _, c := range []struct {
		name string
		scenario
		renewals, announcements, probes string
	}{
		{"undisturbed", scenario{manner: domain.TakeOver, confirmed: since(0), until: 2400}, "500 1000 1500 2000", "0 100 200 1200 2200", "2000"},
		{"unconfirmed", scenario{until: 2600}, "800 1300 1800 2300", "300 400 500 1500 2500", "0 100 200"},
		{"adopted", scenario{adopted: true, until: 1000}, "0 500 1000", "0 1000", ""},
		{"one defence", scenario{manner: domain.TakeOver, confirmed: since(0), rival: at(600), until: 1700}, "500 1000 1500", "0 100 200 600 1600", ""},
		{"a flood", scenario{manner: domain.TakeOver, confirmed: since(0), rival: since(600), until: 1400}, "500 1000", "0 100 200 600 850 1100 1350", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := c.play()
			assert.Equal(t, c.renewals, millis(got.renewals), "renewals")
			assert.Equal(t, c.announcements, millis(got.announcements), "announcements")
			assert.Equal(t, c.probes, millis(got.probes), "probes")
		})
	}
}

func TestRefusalIsReportedAndTriedAgain(t *testing.T) {
	a := address{claim: claimOf("10.0.0.9", domain.TakeOver)}
	binds := func(ms int) bool { return a.step(facts{now: moment(ms), confirmed: moment(ms)}).bind }
	assert.True(t, binds(0))
	a.failed(moment(0), errors.New("refused"))
	assert.False(t, binds(50))
	assert.Equal(t, domain.Holding{Problem: "refused"}, a.holding())
	assert.True(t, binds(500))
	assert.Equal(t, domain.Holding{Bound: true}, a.holding())
}

func TestBadClaimsAreNamed(t *testing.T) {
	for want, v := range map[string]domain.VirtualIP{
		`"fd00::9" is not an IPv4 address`:         {IP: "fd00::9", Netmask: "255.255.255.0"},
		`"127.0.0.9" is not an IPv4 address`:       {IP: "127.0.0.9", Netmask: "255.255.255.0"},
		`"" is not an IPv4 address`:                {},
		`the netmask of 10.0.0.9 is "255.0.255.0"`: {IP: "10.0.0.9", Netmask: "255.0.255.0"},
		`the netmask of 10.0.0.9 is "0.0.0.0"`:     {IP: "10.0.0.9", Netmask: "0.0.0.0"},
	} {
		assert.Contains(t, view{}.site(domain.Claim{VirtualIP: v}).obstacle.Problem, want)
	}
}
