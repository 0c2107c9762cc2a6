package runner

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func everySituation(visit func(situation)) {
	var s situation
	flags := []*bool{
		&s.workKnown, &s.awaitingWork, &s.shuttingDown, &s.surveyed, &s.reachable, &s.usable, &s.assigned, &s.refused,
		&s.unleased, &s.overdue, &s.blocked, &s.traces, &s.launched, &s.ready, &s.running, &s.resting, &s.stuck, &s.serving,
		&s.unfilled, &s.starved,
	}
	for _, s.order = range []domain.Order{domain.OrderRun, domain.OrderHold, domain.OrderRevoked, domain.OrderStop, "from a later release"} {
		for bits := range 1 << len(flags) {
			for i, flag := range flags {
				*flag = bits>>i&1 == 1
			}
			visit(s)
		}
	}
}

func TestDecisionsAreSafeInEverySituation(t *testing.T) {
	seen := map[action]bool{}
	everySituation(func(s situation) {
		next := decide(s)
		seen[next] = true
		starts, removes := next == actionStart, next == actionRemove
		unprovoked := removes && !s.shuttingDown && !s.refused
		for _, rule := range []struct {
			name   string
			broken bool
		}{
			{"only what is ordered to run starts", starts && (!s.assigned || s.order != domain.OrderRun || s.refused || s.shuttingDown)},
			{"a fenced instance needs a lease to start", starts && s.unleased},
			{"no second copy starts", starts && (s.running || s.blocked)},
			{"unknown work starts nothing new", starts && !s.workKnown && !s.launched},
			{"unknown work stops nothing that was not already ordered to", unprovoked && !s.workKnown && s.order != domain.OrderStop},
			{"an assignment is removed only on its order", unprovoked && s.assigned && s.order != domain.OrderStop},
			{"only what is wanted fills a volume, and nothing starts before that", next == actionFill && !s.wanted() || next == actionStart && s.unfilled},
			{"only a full disk halts, and nothing starts on one", next == actionHalt && !s.starved || next == actionStart && s.starved},
			{"only the fence kills", next == actionKill && !s.overdue},
			{"only what runs and is to end drains", next == actionDrain && (!s.ending() || !s.running)},
			{"a drain comes before a stop, but never before the fence", s.serving && s.running && (removes && !s.overdue || next == actionDrain && s.overdue)},
			{"stopped is never a guess", s.ended() && (!s.surveyed || s.traces || s.blocked)},
		} {
			if rule.broken {
				require.Fail(t, rule.name, "%q in %+v", next, s)
			}
		}
	})
	assert.Len(t, seen, 8)
}

func TestClip(t *testing.T) {
	assert.Equal(t, "a  [31mb", clip("a\n\x1b[31mb"))
	exact := strings.Repeat("x", domain.MaxMessageBytes)
	assert.Equal(t, exact, clip(exact))
	for _, unit := range []string{"x", "é", "<", `"`, "\xff", "\u2028"} {
		clipped := clip(strings.Repeat(unit, 1000))
		encoded, err := json.Marshal(clipped)
		require.NoError(t, err)
		assert.LessOrEqual(t, len(encoded), domain.MaxMessageBytes+len(`""`), unit)
		assert.True(t, strings.HasSuffix(clipped, "..."), unit)
	}
}
