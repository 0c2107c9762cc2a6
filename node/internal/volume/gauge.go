package volume

import (
	"fmt"
	"slices"
	"time"

	"serviced/domain"
)

const (
	maxFloor      = 3 << 30
	maxInodeFloor = 100_000

	// The rate is taken over rateWindow, and not before there is minRateWindow of it.
	rateWindow    = 5 * time.Second
	minRateWindow = 2 * time.Second
	fillingAhead  = 30 * time.Second
	criticalAhead = 2 * time.Second
	// calmFor is how long a disk that was filling must be well before it counts as such.
	calmFor = 5 * time.Second
)

// sample is a disk at one moment. A file system with no fixed number of inodes has none.
type sample struct {
	at                 time.Time
	size, free         int64
	inodes, freeInodes int64
	// ours says that a restore or a snapshot has been writing. That stops short of the floor by itself, so its rate alarms nobody.
	ours bool
	// minFree is the operator's floor, or 0.
	minFree int64
}

// floor is the space that is kept free.
func (s sample) floor() int64 {
	if s.minFree > 0 && s.size > 0 { // a disk that tells no size tells no free space either
		return s.minFree
	}
	return min(maxFloor, s.size/10)
}

// Floor is the free space below which a disk of that size is filling.
func (s *Store) Floor(diskSize int64) int64 {
	return sample{size: diskSize, minFree: s.minFree}.floor()
}

func (s sample) inodeFloor() int64 { return min(maxInodeFloor, s.inodes/10) }

// gauge judges a disk by its recent samples.
type gauge struct {
	recent   []sample
	alarmed  time.Time
	filling  string // as in domain.Disk
	critical bool
}

// next is the gauge after one more sample.
func (g gauge) next(now sample) gauge {
	g.recent = slices.DeleteFunc(slices.Clone(g.recent), func(old sample) bool { return now.ours || now.at.Sub(old.at) > rateWindow })
	latest, steady := rates(g.recent, now)
	g.recent = append(g.recent, now)

	floor, inodeFloor := now.floor(), now.inodeFloor()
	near := now.free < 2*floor
	g.critical = now.free < floor/4 || now.freeInodes < inodeFloor/4 || near && float64(now.free) < latest*criticalAhead.Seconds()
	left := fmt.Sprintf("%s of %s is free", domain.Bytes(now.free), domain.Bytes(now.size))
	alarm := ""
	switch {
	case now.free < floor:
		alarm = fmt.Sprintf("%s, and %s must be", left, domain.Bytes(floor))
	case now.freeInodes < inodeFloor:
		alarm = fmt.Sprintf("%d of %d inodes are free, and %d must be", now.freeInodes, now.inodes, inodeFloor)
	case g.critical || near && float64(now.free-floor) < steady*fillingAhead.Seconds():
		alarm = fmt.Sprintf("%s, and %s is going each second", left, domain.Bytes(latest))
	}
	switch {
	case alarm != "":
		g.filling, g.alarmed = alarm, now.at
	case g.filling == "" || now.at.Sub(g.alarmed) < calmFor:
	case now.free < floor+floor/4:
		g.filling = fmt.Sprintf("%s, and it was filling; %s must be free again", left, domain.Bytes(floor+floor/4))
	case now.freeInodes >= inodeFloor+inodeFloor/4:
		g.filling = ""
	}
	return g
}

// rates are in bytes a second. The steady one is 0 after a burst that has ended, or that has only begun.
func rates(recent []sample, now sample) (latest, steady float64) {
	rate := func(from, to sample) float64 {
		return float64(from.free-to.free) / max(to.at.Sub(from.at), sampleEvery).Seconds()
	}
	if len(recent) == 0 {
		return 0, 0
	}
	first, last := recent[0], recent[len(recent)-1]
	if latest = rate(last, now); now.at.Sub(first.at) < minRateWindow {
		return latest, 0
	}
	return latest, min(latest, rate(first, last))
}
