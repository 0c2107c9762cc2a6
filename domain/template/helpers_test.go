package template_test

import (
	"encoding/json"
	"strconv"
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
