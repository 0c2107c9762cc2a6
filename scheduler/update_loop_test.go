package scheduler

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

func TestNoAutomaticRevertPassesARollback(t *testing.T) {
	services := []domain.Service{service("web", 1, "")}
	revision := func(name string) *dao.Revision {
		return &dao.Revision{Name: name, Tree: template.NewTree(services), Services: []*domain.Service{&services[0]}}
	}
	app := dao.NewApp(revision("before"), "deploy", time.Time{})
	app.Current().State = api.RolloutHealthy
	app = app.Revised(revision("rolled back"), "rollback", time.Time{})
	app.Current().Rollback = true
	require.Nil(t, refuge(app))
	for i := range 2 * dao.MaxHistory {
		app = app.Revised(revision(strconv.Itoa(i)), "apply", time.Time{})
		app.Current().State = api.RolloutFailed
		require.Equal(t, "rolled back", refuge(app).Revision)
	}
}
