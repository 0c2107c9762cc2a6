package filetree

import (
	"context"
	"fmt"

	"golang.org/x/sys/unix"
)

// writeLinks runs when all first names exist, and directories can still be entered.
func (r *restorer) writeLinks(ctx context.Context) error {
	firsts, seconds := r.cursor(), r.cursor()
	defer firsts.close()
	defer seconds.close()
	link := func(e *entry) error {
		from, first, err := firsts.parentOf(e.target)
		if err != nil {
			return err
		}
		to, second, err := seconds.parentOf(e.path)
		if err != nil {
			return err
		}
		return unix.Linkat(int(from), first, int(to), second, 0)
	}
	return eachEntry(ctx, r.repo, r.tree, func(e *entry) error {
		if e.kind != kindHardLink {
			return nil
		}
		if err := link(e); err != nil {
			return failedAt("restore", r.dir, e.path, fmt.Errorf("link it to %q: %w", e.target, err))
		}
		return nil
	})
}

// finishDirs gives each directory its attributes, after those below it.
func (r *restorer) finishDirs(ctx context.Context) error {
	place := r.cursor()
	defer place.close()
	var waiting []attributes // one for each directory that the cursor has open
	leave := func() error {
		path, self := place.path, place.open[len(place.open)-1]
		e := &entry{kind: kindDir, attributes: waiting[len(waiting)-1]}
		waiting = waiting[:len(waiting)-1]
		if err := self.setAttributes(".", self, e); err != nil {
			return failedAt("restore", r.dir, path, err)
		}
		_, _, err := place.parentOf(path)
		return err
	}
	err := eachEntry(ctx, r.repo, r.tree, func(e *entry) error {
		if e.kind != kindDir {
			return nil
		}
		for !within(e.path, place.path) {
			if err := leave(); err != nil {
				return err
			}
		}
		waiting = append(waiting, e.attributes)
		_, err := place.at(e.path)
		return failedAt("restore", r.dir, e.path, err)
	})
	for err == nil && len(waiting) > 0 {
		err = leave()
	}
	return err
}
