package template_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/template"
)

// layered has keys for front (line 5), web (7), back/db (12) and the application beside it (17).
func layered(front, web, db, other string) []byte {
	return fmt.Appendf(nil, `Name: t
Services:
- Name: app
  Services:
  - %s
    Services:
    - {Name: web, Command: a, %s}
    - {Name: cache, Command: a}
    Name: front
  - Name: back
    Services:
    - {Name: db, Command: a, %s}
    - {Name: cache, Command: a}
  - Name: jobs
    Services:
    - {Name: queue, Command: a, StartLevel: 2, Services: [{Name: log, Command: a}]}
- {Name: other, Command: a, %s}
`, front, web, db, other)
}

func TestDependencies(t *testing.T) {
	for _, c := range []struct {
		front, web string
		want       []string
	}{
		{"", "", nil},
		{"", "cache", []string{"front/cache"}},
		{"", "db", []string{"back/db"}},
		{"", "[back/cache, app/back/db, queue/log]", []string{"back/cache", "back/db", "jobs/queue/log"}},
		{"", "[back, db]", []string{"back/db", "back/cache"}},
		{"", "queue", []string{"jobs/queue"}},
		{"jobs", "db", []string{"back/db", "jobs/queue", "jobs/queue/log"}},
	} {
		apps, err := template.Instantiate(mustParse(t, layered("DependsOn: "+c.front, "DependsOn: "+c.web, "", "")), deployment())
		require.NoError(t, err)
		tree := template.NewTree(apps[0])
		var got []string
		for _, id := range tree.Dependencies("s3") {
			got = append(got, tree.Path(id)[len("prod/app/"):])
		}
		assert.Equal(t, c.want, got)
		assert.Empty(t, tree.Dependencies("unknown"))
	}
}

func TestDependenciesThatCannotBeMet(t *testing.T) {
	const none = "Title: a"
	for want, content := range map[string][]byte{
		`:7: Services[0].Services[0].Services[0].DependsOn[0]: the application has no service "DB": did you mean "db"?`: layered(none, "DependsOn: DB", "", ""),

		`has no service "app"`: layered(none, "", "", "DependsOn: app"),
		`has no service "db"`:  layered(none, "", "", "DependsOn: db"),
		`"cache" could be any of 2 services: write a path, such as app/front/cache or app/back/cache`: layered("DependsOn: cache", "", "", ""),

		"next: app/front/web -> app/front/web":                layered(none, "DependsOn: web", "", ""),
		"next: app/front/web -> app/back/db -> app/front/web": layered("DependsOn: back", "", "DependsOn: web", ""),
		"(level 1) waits for app/jobs/queue (level 2)":        layered(none, "StartLevel: 1, DependsOn: queue", "", ""),
		"(level 3) waits for app/jobs/queue/log (level 0)":    layered(none, "StartLevel: 3, DependsOn: jobs", "", ""),
	} {
		_, _, err := template.Parse("app.yaml", content)
		requireOneFault(t, err, want)
	}
}

func TestDeploysAndEditsCheckDependencies(t *testing.T) {
	parsed := mustParse(t, layered("Title: a", "StartLevel: 2, DependsOn: db", "StartLevel: 2", ""))
	apps, err := template.Instantiate(parsed, deployment())
	require.NoError(t, err)
	db := &apps[0][5]
	db.StartLevel = 3
	requireOneFault(t, template.NewTree(apps[0]).Check(db.ID), "prod/app/front/web: DependsOn[0]: makes a cycle with StartLevel")

	parsed.Services[1].DependsOn = []string{"other"}
	_, err = template.Instantiate(parsed, deployment())
	requireOneFault(t, err, "prod/other: DependsOn[0]: makes a cycle")
}
