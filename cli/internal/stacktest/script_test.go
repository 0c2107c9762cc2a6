package stacktest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

const backOffice = `Name: prod
Services:
  - Name: till
    Services:
      - Name: Back Office
        Services:
          - Name: db
            Command: cd $SERVICED_INSTANCE_DIR/data; test -e balance || echo 100 > balance; echo has $(cat balance); exec sleep 600
            Instances: 1
            Volumes: [{ResourcePath: books, ContainerPath: /data}]
            Commands:
              set: {Command: 'echo $1 > $SERVICED_INSTANCE_DIR/data/balance; echo set to $1'}
      - {Name: web, Command: exec sleep 600, Instances: 1}
      - {Name: spare, Command: exec sleep 600, Instances: 1, Launch: manual}
`

func TestScripts(t *testing.T) {
	t.Parallel()
	c, logs := startCluster(t), t.TempDir()
	c.ok("apply", c.save("till.yaml", backOffice), "--wait")
	c.awaitOutput("db", "has 100")
	script := func(text string, flags ...string) []string {
		return append([]string{"script", "run", c.save("up.txt", "REQUIRE_SVC\n"+text), "--service", "web", "--log-dir", logs}, flags...)
	}
	balance := func() string {
		return c.ok("service", "shell", "db", "sh", "-c", "cat $SERVICED_INSTANCE_DIR/data/balance")
	}

	unfit := script("SVC_STOP till auto\nSVC_START till/db\nSVC_RUN 'till/back office/db' get\nSVC_EXEC COMMIT till/web true")
	c.fails(1, `up.txt:3: no service has the path "till/db"; did you mean "till/Back Office/db"?`, unfit...)
	c.fails(1, `up.txt:4: prod/till/Back Office/db has no command "get"`, unfit...)
	c.fails(1, "up.txt:5: prod/till/web runs as a process", unfit...)
	c.fails(2, "--service must name", unfit[:3]...)
	assert.Contains(t, c.ok(script("SVC_STOP till auto", "-n")...), "up.txt:2: SVC_STOP till auto")
	assert.Equal(t, domain.DesiredRun, c.service("web").DesiredState)

	good := script(`SNAPSHOT good
SVC_STOP till
SVC_STOP "TILL/back office" auto
SVC_WAIT "till/Back Office" stopped recursive
SVC_WAIT till/web started 1
SVC_RUN "till/Back Office/db" set 200
SVC_START till auto
SVC_RESTART till/web
SVC_WAIT till started 60 recursive`)
	assert.Equal(t, "set to 200", c.ok(good...))
	assert.Equal(t, api.ServiceStarted, c.service("db").CurrentState)
	c.awaitOutput("db", "has 200")
	c.fails(1, "up.txt:2: snapshot "+c.ok("snapshot", "list")[:25], good...)

	failed := c.run(script("SNAPSHOT\nSVC_STOP till/web\nSVC_RUN 'till/Back Office/db' set 0\nSVC_EXEC NO_COMMIT till/web sh -c 'exit 7'\nSVC_START till/spare")...)
	assert.Equal(t, 1, failed.code)
	assert.Contains(t, failed.stderr, "up.txt:5: SVC_EXEC: the command exited with status 7\nprod/till is back at snapshot")
	assert.Contains(t, failed.stderr, "serviced service start --auto-launch=false prod/till/web\n")
	assert.Equal(t, "200", balance())
	assert.Equal(t, domain.DesiredStop, c.service("spare").DesiredState)
	copies, err := filepath.Glob(filepath.Join(logs, "script-*.log"))
	require.NoError(t, err)
	require.Len(t, copies, 2)
	copied, err := os.ReadFile(copies[1])
	require.NoError(t, err)
	assert.Regexp(t, "(?s)Step 3 of 5.*set to 0.*is back at snapshot", string(copied))

	c.fails(1, "up.txt:2: SVC_WAIT: after 1s, prod/till/spare is stopped", script("SVC_WAIT till/spare started 1")...)

	waiting := c.begin(script("SNAPSHOT\nSVC_RUN 'till/Back Office/db' set 1\nSVC_EXEC NO_COMMIT till/web sh -c 'echo asleep >&2; sleep 600'")...)
	waiting.awaitSaying("\nasleep")
	waiting.interrupt()
	waiting.ends(1, "up.txt:4: SVC_EXEC: interrupted\nprod/till is back at snapshot")
	assert.Equal(t, "200", balance())

	// An upgrade may add a service through the API, and then start it.
	added := filepath.Join(t.TempDir(), "added")
	growing := script("SVC_EXEC NO_COMMIT till/web sh -c 'echo adding >&2; until test -e " + added + "; do sleep 0.05; done'\nSVC_START till/search")
	c.fails(1, `up.txt:3: no service has the path "till/search"`, growing...)
	c.ok("pool", "set-permission", "default", "--admin")
	c.fails(1, "Nothing was run", script("SVC_START till/search\nSVC_EXEC NO_COMMIT till/web true")...)
	upgrade := c.begin(growing...)
	upgrade.awaitSaying("\nadding")
	c.ok("import", "--parent", "till", c.save("search.json", `{"servicePath": "/", "serviceDefinition": {"Name": "search", "Command": "exec sleep 600", "Instances": 1}}`))
	require.NoError(t, os.WriteFile(added, nil, 0o600))
	upgrade.ends(0, "up.txt:3: fails unless line 2 or a later command changes this")
	assert.Equal(t, domain.DesiredRun, c.service("search").DesiredState)
}
