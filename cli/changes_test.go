package cli

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

// recording is a session that writes both of its streams to one buffer.
func recording(ctx context.Context) (*session, *bytes.Buffer) {
	var out bytes.Buffer
	return &session{ctx: ctx, Context: cli.NewContext(&cli.App{Writer: &out, ErrWriter: &out}, new(flag.FlagSet), nil)}, &out
}

func TestAnOutcomeShowsEachDifferenceAndStep(t *testing.T) {
	s, out := recording(t.Context())
	s.printOutcome(api.Outcome{
		Apps: []api.AppChange{{Path: "prod/shop", Changed: true, Revision: 4, Differences: []domain.Difference{
			{Service: "prod/shop/cache", Change: domain.Added},
			{Service: "prod/shop/web", Change: domain.Changed, Key: "ImageID", Old: "web:1", New: "web:2 "},
			{Service: "prod/shop/web", Change: domain.Added, Key: "Environment[0]", New: "A=\x1b[2J"},
			{Service: "prod/shop/web", Change: domain.Removed, Key: "RunAs", Old: "root"},
			{Service: "prod/shop/web", Change: domain.Changed, Key: "Content", Old: "1\n2\n3\n4\n5\n6\n", New: "1\n2\n3\n4\n5\nsix\r\n"},
		}}, {Path: "prod/blog", Revision: 2}},
		Steps: []api.Step{
			{Action: api.ActionStart, Path: "prod/shop/cache", To: "a"},
			{Action: api.ActionReplace, Path: "prod/shop/web", From: "a", To: "a"},
			{Action: api.ActionMove, Path: "prod/shop/web", Index: 1, From: "a", To: "b"},
			{Action: api.ActionWait, Path: "prod/shop/web", Index: 2, Reason: "2 hosts lack memory"},
		},
	}, "Nothing changed")
	assert.Equal(t, `prod/shop: updated to revision 4
+ prod/shop/cache
~ prod/shop/web
    ~ ImageID: web:1 -> "web:2 "
    + Environment[0]: A=\x1b[2J
    - RunAs: root
    ~ Content:
        @@ -3,4 +3,4 @@
         3
         4
         5
        -6
        +six\r

prod/blog: unchanged at revision 2

Step     Instance           Host    Reason
start    prod/shop/cache/0  a
replace  prod/shop/web/0    a
move     prod/shop/web/1    a -> b
wait     prod/shop/web/2    -       2 hosts lack memory
In all: 1 move, 1 replace, 1 start, 1 wait.
`, out.String())

	out.Reset()
	s.printOutcome(api.Outcome{Apps: []api.AppChange{{Path: "prod/shop", Revision: 4}}}, "Nothing changed")
	assert.Equal(t, "Nothing changed\n", out.String())
}

func TestHundredsOfStepsAreSummarisedWithoutHidingAWait(t *testing.T) {
	var steps []api.Step
	for i := range 300 {
		steps = append(steps,
			api.Step{Action: api.ActionMove, Path: "web", Index: i, From: "old", To: fmt.Sprint("host", i%50)},
			api.Step{Action: api.ActionStart, Path: fmt.Sprint("job", i), To: "a"})
	}
	text := renderSteps(append(steps, api.Step{Action: api.ActionWait, Path: "db", Reason: "no room"}))
	for _, want := range []string{`\nwait +db +1 +- +no room\nmove +web +300 +old -> 50 hosts\n`, "and 202 more lines", "300 move, 300 start, 1 wait", "--json"} {
		assert.Regexp(t, want, text)
	}
	assert.Less(t, strings.Count(text, "\n"), maxSteps+5)
}

func TestAReasonToWaitIsGivenOnce(t *testing.T) {
	var steps []api.Step
	for i, reason := range []string{"no room", "no room", "no room", "no card"} {
		steps = append(steps, api.Step{Action: api.ActionWait, Path: "db", Index: i, Reason: reason})
	}
	assert.Regexp(t, `db/0 .* no room\n.* the same\n.* the same\n.* no card\n`, renderSteps(steps))
}

func TestOnlyARevisionThatRunsWellIsASuccess(t *testing.T) {
	lagging := []api.Progress{{Path: "prod/shop/web", Wanted: 2, Updated: 1, Healthy: 1}}
	for _, c := range []struct {
		state    api.RolloutState
		services []api.Progress
		succeeds bool
		want     string
	}{
		{api.RolloutHealthy, nil, true, "prod/shop: revision 4 is healthy."},
		{api.RolloutHealthy, lagging, false, "prod/shop/web has too few healthy instances now"},
		{api.RolloutCanary, lagging, true, "serviced promote prod/shop\n"},
		{api.RolloutStored, nil, false, "is stored but untested"},
		{api.RolloutStored, lagging, false, "serviced service status prod/shop"},
		{api.RolloutSuperseded, nil, false, "was superseded"},
		{api.RolloutFailed, nil, false, "failed: cause\nThe last output of web/1:\n  | one\n  | two\nIt was left as it stood"},
		{api.RolloutReverted, nil, false, "  | two\nIt was reverted by revision 5 (automatic revert to 3)."},
		{"novel", nil, false, "does not know that state"},
	} {
		text, err := verdict("prod/shop", api.Rollout{
			Revision: api.Revision{Number: 4, Current: true, State: c.state, Message: "cause"},
			Services: c.services, FailedInstance: "web/1", Output: "one\r\ntwo\n", RevertedBy: 5,
		}, "automatic revert to 3")
		assert.Equal(t, c.succeeds, err == nil, c.state)
		assert.Contains(t, fmt.Sprint(text, err), c.want)
	}
}

func TestAWaitOutlastsAnOutageButNotARefusal(t *testing.T) {
	s, out := recording(t.Context())
	looks := 0
	require.NoError(t, s.poll("it carries on", func() (bool, error) {
		return fresh(s, func() (bool, error) {
			switch looks++; looks {
			case 1:
				return false, domain.Errorf(domain.Unavailable, "no master answers")
			case 2:
				s.warnStale("it lags")
				return false, domain.Errorf(domain.NotFound, "no such revision")
			}
			return true, nil
		})
	}))
	assert.Equal(t, 3, looks)
	assert.Equal(t, 1, strings.Count(out.String(), "Still waiting"))

	removed := domain.Errorf(domain.NotFound, "it was removed")
	require.ErrorIs(t, s.poll("it carries on", func() (bool, error) { return false, removed }), removed)

	ctx, interrupt := context.WithCancel(t.Context())
	s, _ = recording(ctx)
	require.EqualError(t, s.poll("it carries on", func() (bool, error) {
		interrupt()
		return false, errors.New("cut off")
	}), "interrupted, but it carries on")
}

func TestProgressIsShownAsItChanges(t *testing.T) {
	s, out := recording(t.Context())
	var shown shownLines
	for _, lines := range [][]string{{"a0", "b0"}, {"a0", "b0"}, {"a1", "b0"}, {"a0", "b0"}} {
		shown.show(s, lines)
	}
	assert.Equal(t, "a0\nb0\na1\na0\n", out.String())
}

func TestNamingAnApplication(t *testing.T) {
	services := []api.ServiceSummary{
		{ID: "shop", DeploymentID: "prod"},
		{ID: "web", ParentServiceID: "shop", DeploymentID: "prod"},
		{ID: "webhook", ParentServiceID: "shop", DeploymentID: "prod"},
		{ID: "blog", DeploymentID: "test"},
		{ID: "products", ParentServiceID: "blog", DeploymentID: "test"},
		{ID: "wiki", DeploymentID: "test"},
	}
	for _, c := range []struct{ name, matches, want string }{
		{"eb", "web webhook", "shop"},
		{"PROD", "products", "shop"},
		{"produ", "products", "blog"},
		{"test", "", "blog wiki"},
		{"o", "shop blog", "shop blog"},
		{"absent", "", ""},
	} {
		var matches []api.Match
		for id := range strings.FieldsSeq(c.matches) {
			matches = append(matches, api.Match{ID: id, Name: id})
		}
		var roots []string
		for _, app := range appsNamed(c.name, matches, services) {
			roots = append(roots, app.ID)
		}
		assert.Equal(t, c.want, strings.Join(roots, " "), c.name)
	}
}

func TestParsingLabels(t *testing.T) {
	labels, err := parseLabels([]string{"rack=a-", "old-"})
	require.NoError(t, err)
	assert.Equal(t, map[string]*string{"rack": new("a-"), "old": nil}, labels)
	for words, want := range map[string]string{
		"rack": "neither", "rack=": "write rack-", "=a": "cannot be part", "-": "cannot be part", "a=b,c": "cannot be part", "a=b a-": "twice",
	} {
		_, err := parseLabels(strings.Fields(words))
		require.ErrorContains(t, err, want, words)
	}
}

func TestOneNewlineIsDropped(t *testing.T) {
	for given, want := range map[string]string{"a": "a", "a\n": "a", "a\r\n": "a", "a\n\n": "a\n", "a\r": "a\r", "a \n": "a "} {
		assert.Equal(t, want, string(dropNewline([]byte(given))))
	}
}

func TestStatusNamesTheTrouble(t *testing.T) {
	now := time.Now()
	crash, kill := &domain.Exit{Code: 1, At: now}, &domain.Exit{Code: 137, At: now, OutOfMemory: true}
	for _, c := range []struct {
		want, whole string
		report      domain.InstanceReport
	}{
		{"restarting", "", domain.InstanceReport{State: domain.InstanceRestarting, LastExit: crash}},
		{"crash-loop", "", domain.InstanceReport{State: domain.InstanceRestarting, Message: "crash loop: 3 quick exits", LastExit: crash}},
		{"crash-loop", "", domain.InstanceReport{State: domain.InstanceStarted, Message: "crash loop: 3 quick exits", LastExit: crash}},
		{"started", "", domain.InstanceReport{State: domain.InstanceStarted, Restarts: 5, LastExit: kill, Health: domain.Healthy}},
		{"out-of-memory", "", domain.InstanceReport{State: domain.InstanceRestarting, LastExit: kill}},
		{"pull-failed", "", domain.InstanceReport{State: domain.InstanceFailed, Message: "pull web:9: not found"}},
		{"pull-failed", "", domain.InstanceReport{State: domain.InstancePulling, Message: "trying again after: pull web:9: not found"}},
		{"failed", "", domain.InstanceReport{State: domain.InstanceFailed, Message: "no such user"}},
		{"started,updating", api.ServiceUpdating, domain.InstanceReport{State: domain.InstanceStarted}},
		{"paused", api.ServicePausing, domain.InstanceReport{State: domain.InstancePaused}},
	} {
		row := statusRow{service: &api.ServiceSummary{CurrentState: c.whole}, instance: &api.Instance{InstanceReport: c.report}}
		assert.Equal(t, c.want, row.state())
	}
}

func TestStatusShowsEachCheck(t *testing.T) {
	report := domain.InstanceReport{Health: domain.Unhealthy, Checks: map[string]domain.CheckStatus{"port": domain.CheckPassed, "page": domain.CheckTimeout}}
	rows := statusRows([]api.ServiceStatus{
		{ServiceSummary: api.ServiceSummary{ID: "1", Name: "web"}, Status: []api.Instance{{InstanceReport: report}}},
		{ServiceSummary: api.ServiceSummary{ID: "2", Name: "db"}},
	}, treeStyle{})
	columns, err := statusTable(time.Now()).pick("Name,Health,HC Fail,Healthcheck,Healthcheck Status")
	require.NoError(t, err)
	assert.Equal(t, `Name  Health     HC Fail  Healthcheck  Healthcheck Status
web   unhealthy  X        page         timeout
web   unhealthy  X        port         passed
db    -          -        -
`, render(columns, perCheck(rows)))
}

func TestADrainTellsOnlyOfItsOwnInstances(t *testing.T) {
	instance := func(index int, host string, state domain.InstanceState, message string) api.Instance {
		return api.Instance{Index: index, HostID: host, HostName: host, InstanceReport: domain.InstanceReport{State: state, Message: message}}
	}
	assert.Equal(t, []string{
		"a: 2 instance(s) left",
		"web/0: started: no other host has room",
		"web/1: pulling: its replacement on b is not healthy yet",
	}, drainLines(api.Host{ID: "a", Name: "a", State: api.HostUp, Instances: 2}, []api.ServiceStatus{{
		ServiceSummary: api.ServiceSummary{Path: "web"},
		Status: []api.Instance{
			instance(0, "a", domain.InstanceStarted, "no other host has room"),
			instance(1, "a", domain.InstanceStarted, ""),
			instance(1, "b", domain.InstancePulling, ""),
			instance(2, "b", domain.InstanceFailed, "unrelated"),
		},
	}}))
}

func TestWhyKeepsTheWaitingInSight(t *testing.T) {
	why := api.Why{Path: "prod/web", PoolID: "default", Remedies: []string{"request 1G less"}}
	for i := range 100 {
		why.Instances = append(why.Instances, api.WhyInstance{Index: i, HostName: "a", Reason: "it had room"})
	}
	why.Instances[99] = api.WhyInstance{Index: 99, Reason: "no room"}
	s, out := recording(t.Context())
	s.printWhy(why)
	assert.Regexp(t, `(?s)Reason\n99 +- +no room\n0 +a.*and 80 more instances.*  request 1G less\n$`, out.String())
}
