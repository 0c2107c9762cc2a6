package script_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/cli/internal/script"
)

const upgrade = `# An upgrade
DESCRIPTION  The shop's upgrade (to 2.0)
VERSION 2.0
DEPENDENCY 1.1

REQUIRE_SVC
SNAPSHOT before-2.0
	SVC_USE registry.example.com:5000/team/shop:2.0 team/old legacy service "shop/Front End/web"
SVC_START shop auto  # all of it
SVC_STOP shop/db
SVC_RESTART shop recurse
SVC_WAIT shop/db 'shop/Front End' started 600 recursive
SVC_WAIT shop/started stopped
SVC_RUN shop/db migrate --to "" $HOME
SVC_EXEC COMMIT shop/db sh -c 'echo "a; b" > /etc/x'
SVC_EXEC NO_COMMIT shop/db ls a\ b c#d
`

func TestEveryCommandIsRead(t *testing.T) {
	want := []script.Step{
		{Verb: script.Snapshot, Tag: "before-2.0"},
		{Verb: script.Use, Image: "registry.example.com:5000/team/shop:2.0", Replace: []string{"team/old", "legacy"}, Paths: []string{"shop/Front End/web"}},
		{Verb: script.Start, Paths: []string{"shop"}, Recursive: true},
		{Verb: script.Stop, Paths: []string{"shop/db"}},
		{Verb: script.Restart, Paths: []string{"shop"}, Recursive: true},
		{Verb: script.Wait, Paths: []string{"shop/db", "shop/Front End"}, State: script.Started, Timeout: 10 * time.Minute, Recursive: true},
		{Verb: script.Wait, Paths: []string{"shop/started"}, State: script.Stopped},
		{Verb: script.Run, Paths: []string{"shop/db"}, Args: []string{"migrate", "--to", "", "$HOME"}},
		{Verb: script.Exec, Paths: []string{"shop/db"}, Args: []string{"sh", "-c", `echo "a; b" > /etc/x`}, Commit: true},
		{Verb: script.Exec, Paths: []string{"shop/db"}, Args: []string{"ls", "a b", "c#d"}},
	}
	for i := range want {
		want[i].Line = i + 7
		want[i].Text = strings.TrimSpace(strings.Split(upgrade, "\n")[i+6])
	}
	for _, text := range []string{upgrade, "\ufeff" + strings.ReplaceAll(upgrade, "\n", " \r\n")} {
		parsed, warnings, err := script.Parse("up.txt", []byte(text))
		require.NoError(t, err)
		assert.Equal(t, &script.Script{Description: "The shop's upgrade (to 2.0)", Version: "2.0", NeedsService: true, Steps: want}, parsed)
		assert.Equal(t, []string{"up.txt:4: DEPENDENCY is not checked"}, warnings)
	}
}

func TestAFaultNamesItsLine(t *testing.T) {
	for line, want := range map[string]string{
		"svc_start a":                      "write SVC_START",
		"SVC_BEGIN a":                      `unknown command "SVC_BEGIN"`,
		"REQUIRE_SVC":                      "only once, and is on line 1 too",
		"DEPENDENCY 1.0":                   "only DESCRIPTION and VERSION may come before",
		"VERSION 1 2":                      "the form is: VERSION WORD",
		"SNAPSHOT a b":                     "the form is: SNAPSHOT [TAG]",
		"SNAPSHOT old":                     "line 2 has this one too",
		"SNAPSHOT a/b":                     "no slash",
		"SVC_START a/Front End":            "a PATH with spaces goes in quotes",
		"SVC_START “a/Front End”":          "quotes must be straight",
		`SVC_STOP ""`:                      "a PATH is empty",
		`SVC_STOP "a`:                      "a quote is not closed",
		"SVC_USE Shop:2":                   "is not an image name",
		"SVC_USE shop:2 old:1":             "write old",
		"SVC_USE shop:2 service a":         "the form is: SVC_USE",
		"SVC_WAIT a running":               "the form is: SVC_WAIT",
		"SVC_WAIT started":                 "the form is: SVC_WAIT",
		"SVC_WAIT a started 1,200":         `whole number of seconds, not "1,200"`,
		"SVC_WAIT a started -1":            "whole number of seconds",
		"SVC_RUN a":                        "the form is: SVC_RUN",
		"SVC_EXEC a ls":                    "the form is: SVC_EXEC",
		"SVC_EXEC COMMIT a ls > /tmp/x":    "no shell runs this line",
		"SVC_EXEC COMMIT a true && rm /db": "no shell runs this line",
	} {
		_, _, err := script.Parse("up.txt", []byte("REQUIRE_SVC\nSNAPSHOT old\n"+line))
		require.ErrorContains(t, err, want, line)
		assert.True(t, strings.HasPrefix(err.Error(), "up.txt:3: "), err)
	}
}

func TestAllFaultsAreListedOnce(t *testing.T) {
	_, _, err := script.Parse("up.txt", []byte("SNAPSHOT\nSVC_START a\nSVC_STOP\nREQUIRE_SVC"))
	require.EqualError(t, err, "up.txt:1: REQUIRE_SVC must come before SNAPSHOT\n"+
		"up.txt:3: the form is: SVC_STOP PATH [auto|recurse]; a PATH with spaces goes in quotes")
}
