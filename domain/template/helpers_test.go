package template_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

// deployment gives services the IDs s1, s2 and so on.
func deployment() template.Deployment {
	last := 0
	return template.Deployment{ID: "prod", PoolID: "default", Now: time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC), NewID: func() string {
		last++
		return "s" + strconv.Itoa(last)
	}}
}

// requireStable checks that a template is the same after it is printed and read again.
func requireStable(t *testing.T, first *domain.Template) {
	t.Helper()
	printed, err := json.MarshalIndent(first, "", "  ")
	require.NoError(t, err)
	second, _, err := template.Parse("printed.json", printed)
	require.NoError(t, err)
	require.Equal(t, first.ID, second.ID)
}

func requireRoundTrip(t *testing.T, s *domain.Service) {
	t.Helper()
	printed, err := json.MarshalIndent(s, "", "  ")
	require.NoError(t, err)
	read, warnings, err := template.ParseService("service.json", printed)
	require.NoError(t, err)
	require.Empty(t, warnings)
	require.Equal(t, s, read)
}

// withService is a YAML template of one service, whose given keys start on line 5.
func withService(keys ...string) []byte {
	return []byte("Name: app\nServices:\n- Name: web\n  Instances: 1\n  " + strings.Join(keys, "\n  ") + "\n")
}

func mustParse(t *testing.T, content []byte) *domain.Template {
	t.Helper()
	parsed, _, err := template.Parse("app", content)
	require.NoError(t, err)
	return parsed
}

func mustDeploy(t *testing.T, content []byte) []domain.Service {
	t.Helper()
	apps, err := template.Instantiate(mustParse(t, content), deployment())
	require.NoError(t, err)
	require.Len(t, apps, 1)
	return apps[0]
}

// faultsOf is the lines of an error that must be of type Faults.
func faultsOf(t *testing.T, err error) []string {
	t.Helper()
	var faults template.Faults
	require.ErrorAs(t, err, &faults)
	require.Equal(t, domain.Invalid, domain.KindOf(err))
	lines := strings.Split(err.Error(), "\n")
	require.Len(t, lines, len(faults))
	return lines
}

func requireOneFault(t *testing.T, err error, want string) {
	t.Helper()
	faults := faultsOf(t, err)
	require.Len(t, faults, 1)
	require.Contains(t, faults[0], want)
}
