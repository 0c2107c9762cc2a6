package chronicle

import (
	"testing"
	"time"

	"serviced/domain"
)

func TestEachTimeoutOfAGangIsToldOnce(t *testing.T) {
	t.Parallel()
	s := newStory(t, 3)
	gang := domain.GangWait{ServiceID: "w", UnreadySince: time.Unix(1, 0)}
	stored := func() []domain.Record { return s.changeBacklog(domain.Backlog{Gangs: []domain.GangWait{gang}}) }
	s.tells(stored())
	for _, at := range []int64{300, 600} {
		gang.Setback, gang.SetbackAt = "gave up its places", time.Unix(at, 0)
		s.tells(stored(), "warning gang.timeout: gang prod/web gave up its places")
		gang.HoldsBack = !gang.HoldsBack
		s.tells(stored())
	}
}
