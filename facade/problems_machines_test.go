package facade_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestStatusNamesTheClockThatDiffers(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	h1, h2 := m.addHost("h1"), m.addHost("h2")
	leading := func(first, second time.Duration) string {
		for id, lead := range map[string]time.Duration{h1.id: first, h2.id: second} {
			require.NoError(t, m.Members.NoteUsage(id, domain.Measurement{SentAt: time.Now().Add(lead)}))
		}
		return m.problems()
	}
	assert.NotContains(t, leading(time.Second, -time.Second), "clock")
	assert.Regexp(t, `host h2: its clock is 3h.* behind`, leading(0, -3*time.Hour))
	said := leading(-48*time.Hour, -48*time.Hour)
	assert.Regexp(t, `master m1: its clock is 4[78]h.* ahead`, said)
	assert.NotContains(t, said, "host h")
}
