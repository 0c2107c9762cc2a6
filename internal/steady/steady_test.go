package steady

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const year = 365 * 24 * time.Hour

type machine struct {
	offset, running time.Duration
}

func (m *machine) truth() time.Time { return time.Unix(2e9, 0).Add(m.running) }

func (m *machine) read() (time.Time, time.Duration) { return m.truth().Add(m.offset), m.running }

// errorAfter runs for a while with the wall clock off by an offset.
func (m *machine) errorAfter(c *Clock, offset, d time.Duration) time.Duration {
	m.offset = offset
	c.Read()
	m.running += d
	return c.Read().Time.Sub(m.truth())
}

func TestOnlyALeapThatLastsIsBelieved(t *testing.T) {
	m := &machine{}
	c := New(m.read, Mark{})
	assert.Zero(t, m.errorAfter(c, 0, 100*time.Hour))
	assert.Zero(t, m.errorAfter(c, year, 23*time.Hour))
	assert.Zero(t, m.errorAfter(c, 0, 100*time.Hour), "it was put right in time")
	assert.Zero(t, m.errorAfter(c, year, 23*time.Hour), "each leap has its own probation")
	assert.Equal(t, year, m.errorAfter(c, year, time.Hour))
	assert.Equal(t, year+Slack, m.errorAfter(c, year+Slack, 0))
	assert.Equal(t, -year, m.errorAfter(c, -year, 0), "a step back deletes nothing")
	assert.Equal(t, -year, m.errorAfter(c, 0, time.Hour), "nor does putting it right delete what was made meanwhile")
}

func TestALeapAcrossRestartsIsDoubtedForADayInAll(t *testing.T) {
	m := &machine{}
	c := New(m.read, Mark{})
	for _, want := range []time.Duration{0, 0, year} {
		c = New(m.read, c.Read())
		assert.Equal(t, want, m.errorAfter(c, year, 9*time.Hour))
	}
}
