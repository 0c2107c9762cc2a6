package facade

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/dao"
	"serviced/internal/rpc"
)

func TestTheNewestCopyIsChosenAndWhatItMayLackIsSaid(t *testing.T) {
	at := func(epoch int64, edits, plans int32) rpc.Position {
		return rpc.Position{Epoch: epoch, Edits: edits, Plans: plans}
	}
	holding := func(copied, seen rpc.Position) rpc.StateCopy {
		return rpc.StateCopy{Position: copied, Seen: seen, TakenAt: time.Unix(1, 0)}
	}
	current := holding(at(2, 9, 5), at(2, 9, 5))
	for name, c := range map[string]struct {
		other        rpc.StateCopy
		best, doubts string
	}{
		"an earlier epoch":    {holding(at(1, 99, 99), at(1, 99, 99)), "a", ""},
		"more edits":          {holding(at(2, 10, 1), at(2, 10, 1)), "b", ""},
		"more plans":          {holding(at(2, 9, 6), at(2, 9, 6)), "b", ""},
		"seen but not copied": {rpc.StateCopy{Seen: at(2, 12, 7)}, "a", "it lacks the last 3 change(s)"},
		"placed, not copied":  {rpc.StateCopy{Seen: at(2, 9, 7)}, "a", "it lacks the leaders' last steps, so what they had just started or moved may restart"},
		"a later epoch seen":  {rpc.StateCopy{Seen: at(3, 0, 0)}, "a", "it lacks all changes since the last recovery"},
		"brought from afar":   {holding(at(3, 1, 1), at(0, 0, 0)), "b", "no master remembers whether changes came after it"},
		"silence":             {rpc.StateCopy{Problem: "it is off"}, "a", "master b may have a newer one, but it is off"},
	} {
		best, doubts := newest([]offer{{dao.Master{Name: "a"}, current}, {dao.Master{Name: "b"}, c.other}})
		assert.Equal(t, c.best, best.master.Name, name)
		assert.Equal(t, c.doubts, strings.Join(doubts, "; "), name)
	}
}
