package template_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

// trio has keys for job (line 4), and below it for a (6) and b (7).
func trio(job, a, b string) []byte {
	return fmt.Appendf(nil, `Name: t
Services:
- {Name: job,
  %s,
  Services: [
    {Name: a, Command: x, Instances: 2, %s},
    {Name: b, Command: x, Instances: 1, %s}]}
`, job, a, b)
}

func TestAGangIsOfAllBelowItsService(t *testing.T) {
	content, err := os.ReadFile("../../examples/gang.yaml")
	require.NoError(t, err)
	parsed, warnings, err := template.Parse("gang.yaml", content)
	require.NoError(t, err)
	require.Empty(t, warnings)
	requireStable(t, parsed)
	services := mustDeploy(t, content)
	for _, s := range services {
		assert.Equal(t, &domain.Gang{PreferTopology: "rack", TimeoutSeconds: 120}, template.NewTree(services).GangOf(s.ID).Gang, s.Name)
		requireRoundTrip(t, &s)
	}
}

func TestAnEmptyGangIsStillOne(t *testing.T) {
	content := trio("Gang: {}", "", "")
	requireStable(t, mustParse(t, content))
	job := mustDeploy(t, content)[0]
	require.Equal(t, &domain.Gang{}, job.Gang)
	requireRoundTrip(t, &job)
}

func TestBadGangsAndGroupsAreRefused(t *testing.T) {
	const (
		none    = "StartLevel: 0"
		address = "Endpoints: [{Name: e, Purpose: export, Application: e, Protocol: tcp, PortNumber: 80, AddressConfig: {Port: 80, Protocol: tcp}}]"
		port    = "Endpoints: [{Name: e, Purpose: export, Application: %s, Protocol: tcp, PortNumber: 80, HostPort: {Port: 80}}], Colocate: pod"
	)
	for _, c := range []struct{ job, a, b, line, want string }{
		{"Gang: {Min: -1}", "", "", "4", "Gang.Min: must be from 0 to 100000, not -1"},
		{"Gang: {TimeoutSeconds: 86401}", "", "", "4", "Gang.TimeoutSeconds: must be from 0 to 86400"},
		{"Gang: {Topology: a b}", "", "", "4", "Gang.Topology: "},
		{"Gang: 3", "", "", "4", "Gang: "},
		{"Gang: {}", "Gang: {}", "", "6", `Gang: is inside the gang of "job", and gangs do not nest`},
		{"Gang: {}", "", "EveryHost: true", "7", `EveryHost: cannot be in the gang of "job"`},
		{"Gang: {}", "BestEffort: true", "", "6", `BestEffort: cannot be in the gang of "job"`},
		{"Gang: {Topology: rack}", "", address, "7", "Endpoints: cannot have an AddressConfig"},
		{"Gang: {PreferTopology: rack}", "Spread: rack", "", "6", `Spread: spreads over "rack"`},
		{"Gang: {}", "", "Priority: 3", "7", `Priority: is 3, but "a" of the same gang has 0`},
		{none, "Colocate: a/b", "", "6", "Colocate: the group's name"},
		{none, "", "Apart: db, EveryHost: true", "7", "Apart: cannot go with EveryHost"},
		{none, "", "Colocate: pod, " + address, "7", "Colocate: cannot go with an AddressConfig"},
		{none, "Colocate: pod, Gang: {}", "Colocate: pod", "7", `Colocate: joins it to "a" across the edge of a gang`},
		{none, "Colocate: pod, BestEffort: true", "Colocate: pod", "6", "Colocate: cannot go with BestEffort"},
		{none, "Colocate: pod, Apart: db", "Colocate: pod, Apart: db", "7", `Apart: keeps it off the host of "a"`},
		{none, fmt.Sprintf(port, "a"), fmt.Sprintf(port, "b"), "7", "both take its port"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, _, err := template.Parse("t.yaml", trio(c.job, c.a, c.b))
			requireOneFault(t, err, c.want)
			assert.Contains(t, err.Error(), "t.yaml:"+c.line+":")
		})
	}
}

func TestAGangsIdleKeysAreWarnedOf(t *testing.T) {
	for keys, want := range map[string]string{
		"Gang: {Min: 4}": "is 4, but the gang has 3 instances",
		"Gang: {Topology: rack, PreferTopology: rack}": "does nothing, as Topology requires the same",
		"Apart: db": "its children do not inherit this key",
	} {
		_, warnings, err := template.Parse("t.yaml", trio(keys, "", ""))
		require.NoError(t, err)
		require.Len(t, warnings, 1, keys)
		assert.Contains(t, fmt.Sprint(warnings[0]), want)
	}
}
