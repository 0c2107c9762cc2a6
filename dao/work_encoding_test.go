package dao

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/coordinator"
	"serviced/domain"
)

func TestWorkIsReadAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kinds, encoder := rapid.SliceOfN(rapid.Make[domain.Assignment](), 1, 3).Draw(t, "kinds"), newWorkEncoder()
		var records []*workRecord
		var encoded [][]byte
		for range 3 {
			record := &workRecord{Stamp: Stamp{Epoch: 2, Masters: "a:1"}, Work: domain.Work{LastSerial: 7}}
			for _, a := range rapid.SliceOfN(rapid.SampledFrom(kinds), 0, 4).Draw(t, "assignments") {
				a.Service, a.Index, a.Serial = rapid.SampledFrom([]string{"a", `"b`}).Draw(t, "service"), rapid.IntRange(0, 2).Draw(t, "index"), rapid.Int64().Draw(t, "serial")
				a.Memory, a.Estimate.Memory, a.Cards.Memory = 1<<20, 0, 0
				record.Assignments = append(record.Assignments, a)
			}
			records, encoded = append(records, record), append(encoded, slices.Clone(encoder.encode(record)))
		}
		for i, data := range encoded {
			got, err := decode[workRecord](data)
			require.NoError(t, err)
			require.Equal(t, records[i], got)
		}
	})
}

func TestWhatWasSentIsNotDecodedAgain(t *testing.T) {
	sent, versions := newSentWork(), []*workRecord{{}, {Work: domain.Work{LastSerial: 1}}, {Work: domain.Work{LastSerial: 2}}}
	send := func(version int) { sent.note("h", encode(versions[version]), versions[version]) }
	receive := func(version int) *domain.Work {
		work, _, err := sent.receive("h", &coordinator.Entry{Node: coordinator.Node{Data: encode(versions[version])}}).Read()
		require.NoError(t, err)
		return work
	}
	send(0)
	send(1)
	assert.Same(t, &versions[0].Work, receive(0))
	assert.Same(t, &versions[1].Work, receive(1))
	send(0)
	assert.Equal(t, &versions[2].Work, receive(2), "another leader's write won")
	assert.Empty(t, sent.byHost)
}
