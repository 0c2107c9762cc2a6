package supervisor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/node/internal/shift"
)

func TestAWorkersSilenceCountsOnlyWhileItMayRun(t *testing.T) {
	silentFor := func(seconds int) shift.State {
		return shift.State{Registered: true, Silence: time.Duration(seconds) * time.Second}
	}
	var d duty
	assert.Equal(t, idle, d.look(shift.State{}, false, 100*time.Second))
	assert.Contains(t, d.message, "until its command registers")
	assert.Equal(t, 10*time.Second, d.look(silentFor(50), false, 200*time.Second))
	assert.Empty(t, d.message)
	assert.Equal(t, idle, d.look(silentFor(55), true, 205*time.Second))
	assert.Equal(t, time.Minute, d.look(silentFor(350), false, 500*time.Second))
	assert.Zero(t, d.look(silentFor(410), false, 560*time.Second))
}

func TestAnEndingWorkerStaysRegisteredForItsLastWords(t *testing.T) {
	const asked, exited = time.Minute, 2 * time.Minute
	d := duty{registered: true}
	wait, done := d.lookAtEnd(shift.State{Flushed: true}, false, asked)
	assert.Equal(t, []any{lastWords, false, true}, []any{wait, done, d.registered})
	wait, done = d.lookAtEnd(shift.State{}, false, asked+lastWords)
	assert.Equal(t, []any{idle, false, false}, []any{wait, done, d.registered})
	wait, done = d.lookAtEnd(shift.State{}, true, exited)
	assert.Equal(t, []any{lastWords, false}, []any{wait, done})
	_, done = d.lookAtEnd(shift.State{}, true, exited+lastWords)
	assert.True(t, done, "it waits no longer for a master")
	_, done = new(duty).lookAtEnd(shift.State{Flushed: true}, true, exited)
	assert.True(t, done, "with nothing to say it does not wait")
}
