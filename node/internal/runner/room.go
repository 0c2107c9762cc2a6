package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"serviced/internal/await"
	"serviced/internal/diskfile"
	"serviced/node/internal/driver"
)

const roomEvery = 5 * time.Second

// watchRoom reports the disks that starting an instance needs, while they are full. Those of volumes have their own watch.
func (l *loop) watchRoom(ctx context.Context) {
	type place struct{ what, dir string }
	places := []place{{"its data directory", l.cfg.DataDir}}
	var unplaced []driver.Housed
	for _, d := range l.drivers {
		if housed, ok := d.(driver.Housed); ok {
			unplaced = append(unplaced, housed)
		}
	}
	var said []string
	for going := true; going; going = await.Pause(ctx, roomEvery) {
		var problems []string
		for _, p := range places {
			if lack := diskfile.Lack(p.dir); lack != "" {
				problems = append(problems, fmt.Sprintf("the disk of %s %s is out of %s; make room there. What runs goes on, but nothing new may start", p.what, p.dir, lack))
			}
		}
		if !slices.Equal(problems, said) {
			said = problems
			l.tell(ctx, func() { l.roomProblems = problems })
		}
		unplaced = slices.DeleteFunc(unplaced, func(d driver.Housed) bool {
			dir, err := d.Home(ctx)
			if err == nil { // the survey reports an engine that does not answer
				places = append(places, place{"its engine's directory", dir})
			}
			return err == nil
		})
	}
}

// turnAway makes a full disk a refusal, so that the leader tries another host. An instance that has run here waits for room instead.
func turnAway(s *slot, what action, err error) error {
	if (what == actionFetch || what == actionStart) && s.status.Life == 0 && s.upSince == 0 && diskfile.IsFull(err) {
		return driver.RefusalError("a disk is full: " + err.Error())
	}
	return err
}
