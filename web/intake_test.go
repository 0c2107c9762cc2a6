package web

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
)

func TestBodiesThatCanCostMuchTakeTurns(t *testing.T) {
	const sent = 20
	large := "{}" + strings.Repeat(" ", smallBodyBytes)
	for _, c := range []struct {
		name, path, body string
		atOnce           int
	}{
		{"large", "/plain", large, 2},
		{"a large file", "/file", large, 2},
		{"a small file", "/file", "{}", 8},
		{"a small file within JSON", "/apply", "{}", 8},
		{"a new service", "/service", "{}", 8},
		{"small", "/plain", "{}", sent},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var begun atomic.Int32
				finish := make(chan struct{})
				work := func() { begun.Add(1); <-finish }
				s := serving(
					testRoute(post, "/plain", withBody(func(context.Context, api.Tuning) (api.Result, error) {
						work()
						return api.Result{}, nil
					})),
					testRoute(post, "/apply", withBody(func(context.Context, api.Apply) (api.Result, error) {
						work()
						return api.Result{}, nil
					})),
					testRoute(post, "/service", withBody(func(context.Context, api.NewService) (api.Result, error) {
						work()
						return api.Result{}, nil
					})),
					testRoute(post, "/file", withDocument(func(context.Context, string, api.Document) (api.Result, error) {
						work()
						return api.Result{}, nil
					})),
				)
				var clients sync.WaitGroup
				for range sent {
					clients.Go(func() { assert.Equal(t, http.StatusOK, ask(s, post, c.path, strings.NewReader(c.body)).Code) })
				}
				synctest.Wait()
				assert.EqualValues(t, c.atOnce, begun.Load())
				close(finish)
				clients.Wait()
				assert.True(t, s.intake.effort.TryAcquire(maxEffort) && s.intake.bytes.TryAcquire(intakeBytes), "all is given back")
			})
		})
	}
}

func TestATurnThatWasYieldedIsGivenBackOnce(t *testing.T) {
	held := &share{intake: newIntake(), neededEffort: maxEffort}
	require.NoError(t, held.Take(t.Context()))
	held.Yield()
	require.True(t, held.effort.TryAcquire(1))
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	require.Error(t, held.Take(gone))
	held.release()
	assert.False(t, held.effort.TryAcquire(maxEffort), "another's turn was given back")
}

func TestASignInIsReadAtItsLimitAndRefusedPastIt(t *testing.T) {
	s := serving(testRoute(post, "/login", withSecretBody(func(context.Context, string, api.Login) (api.Result, error) { return api.Result{}, nil }, "")))
	most := "{}" + strings.Repeat(" ", 64<<10-2)
	assert.Equal(t, http.StatusOK, ask(s, post, "/login", strings.NewReader(most)).Code)
	for name, body := range map[string]io.Reader{"declared": strings.NewReader(most + " "), "undeclared": io.MultiReader(strings.NewReader(most + " "))} {
		w := ask(s, post, "/login", body)
		assert.Equal(t, http.StatusRequestEntityTooLarge, w.Code, name)
		assert.Contains(t, refusal(t, w).Message, "limit of 64 KiB", name)
	}
}
