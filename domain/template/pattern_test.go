package template_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain/template"
)

func TestPatternsMatchWholeApplications(t *testing.T) {
	for pattern, verdicts := range map[string]map[string]bool{
		"db":         {"db": true, "db2": false, "mydb": false, "DB": false, "": false},
		"zodb_.*":    {"zodb_mariadb": true, "zodb_": true, "xzodb_a": false},
		"db|cache":   {"db": true, "cache": true, "db2": false, "mycache": false},
		"db|db2":     {"db2": true},
		"^db$":       {"db": true, "db\n": false},
		"db.*?":      {"db2": true},
		`\Qa.b`:      {"a.b": true, "axb": false},
		"db)|(cache": {"db": false, "db2": false, "db)|(cache": true},
		"c++":        {"c++": true, "c": false},
	} {
		for application, want := range verdicts {
			assert.Equal(t, want, template.Matcher(pattern)(application), "%q against %q", pattern, application)
		}
	}
}
