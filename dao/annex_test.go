package dao

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/pki"
)

func manyControls(services int) map[string]domain.Control {
	all := map[string]domain.Control{}
	for range services {
		all[pki.RandomID(25)] = domain.Control{Run: true, Generation: 1, Update: 1}
	}
	return all
}

func TestAnApplicationsControlsAndHistoryMayOutgrowARequest(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a, tree := s.store(), s.raw()
		janitor := a.lead().Janitor()
		revision := a.setApp("app", "serve")
		// As after three changes that each replaced 10,000 services.
		big := a.App("app").Copy()
		big.Controls = manyControls(10_000)
		for n := range 3 {
			big.History = append(big.History, Entry{Number: n + 2, Revision: revision, Dropped: manyControls(10_000)})
		}
		a.do(func(tx *Tx) error { tx.PutApp(big); return nil })
		s.sweep(janitor, 2)
		read := s.store().App("app")
		require.NotNil(t, read)
		assert.Equal(t, big.Controls, read.Controls)
		assert.Equal(t, big.History, read.History)

		small := a.App("app").Copy()
		small.Controls, small.History = nil, small.History[:1]
		a.do(func(tx *Tx) error { tx.PutApp(small); return nil })
		s.sweep(janitor, 2)
		assert.Equal(t, []string{revision}, tree.list(blobsDir))
	})
}
