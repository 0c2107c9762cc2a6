package dao

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// FuzzWork holds the encoder that leaders use for hosts' work against the plain one.
func FuzzWork(f *testing.F) {
	f.Add(encode(&workRecord{Work: domain.Work{Assignments: []domain.Assignment{
		{App: "a", Service: "s", Revision: "r", Order: domain.OrderStop},
		{App: "a", Service: "s", Revision: "r", Index: 1, Serial: 2, Paused: true, Address: "192.0.2.1"},
	}}}))
	f.Add(encode(&workRecord{}))
	f.Fuzz(func(t *testing.T, data []byte) {
		record, err := decode[workRecord](data)
		if err != nil {
			return
		}
		again, err := decode[workRecord](newWorkEncoder().encode(record))
		require.NoError(t, err)
		plain, err := decode[workRecord](encode(record))
		require.NoError(t, err)
		if len(record.Assignments) == 0 {
			plain.Assignments, again.Assignments = nil, nil
		}
		require.Equal(t, plain, again)
	})
}
