package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"serviced/domain"
)

// Where containers have the volume, and what is in it.
const volumePath, filesName, orderName = "/data", "files", "order"

// Hooks run once the volume has been read, and before the writers that have none are frozen.
// So what the changer's hook writes must be copied while the heart stands still.
const snapshotTemplate = `
Name: bench
Services:
  - Name: app
    Services:
      - Name: heart
        ImageID: %[1]s
        Command: exec bench beat
        Instances: 1
        Constraints: [host=far]
        Volumes: [{ResourcePath: data, ContainerPath: %[2]s}]
      - Name: changer
        ImageID: %[1]s
        Command: exec sleep 100000
        Instances: 1
        Constraints: [host=far]
        Volumes: [{ResourcePath: data, ContainerPath: %[2]s}]
        Snapshot: {Pause: "test ! -f %[2]s/%[3]s || bench change", Resume: "true"}
`

// A contest has serviced and restic save and restore one volume.
type contest struct {
	*lab
	snapshotOptions
	heart instance
	// latest is our last snapshot.
	latest string
	seed   uint64
}

func (c *contest) files() string { return filepath.Join(c.heart.volume, filesName) }

func (c *contest) run(ctx context.Context) (r snapshotResult, err error) {
	if err := c.prepare(ctx); err != nil {
		return r, err
	}
	if r.First, err = c.save(ctx); err != nil {
		return r, err
	}
	var repeats, lates []stepResult
	for range c.rounds {
		if err := c.change(); err != nil {
			return r, err
		}
		repeat, err := c.save(ctx)
		if err != nil {
			return r, err
		}
		late, err := c.saveLateChange(ctx)
		if err != nil {
			return r, err
		}
		repeats, lates = append(repeats, repeat), append(lates, late)
	}
	r.Repeat, r.Late = summarize(repeats), summarize(lates)
	r.GrowthPercent = r.growth()
	if r.Restore, err = c.restore(ctx); err != nil {
		return r, err
	}
	var agentErr error
	r.AgentMiB, agentErr = peakMiB(c.far.daemon.Pid())
	r.MasterMiB, err = peakMiB(c.near.daemon.Pid())
	return r, errors.Join(agentErr, err)
}

func (c *contest) prepare(ctx context.Context) error {
	template, store := c.scratch.Path("bench.yaml"), c.scratch.Path("store")
	err := errors.Join(os.Mkdir(store, 0o700), os.WriteFile(template, fmt.Appendf(nil, snapshotTemplate, benchImage, volumePath, orderName), 0o600))
	if err != nil {
		return err
	}
	if _, err := c.cli("snapshot", "store", "add", "bench", store, "--master", c.near.name, "--encrypt"); err != nil {
		return err
	}
	if _, err := c.cli("apply", template, "--wait"); err != nil {
		return err
	}
	if _, err := c.runRestic("init"); err != nil {
		return err
	}
	if err := c.findHeart(ctx); err != nil {
		return err
	}
	return c.data.fill(c.files())
}

func (c *contest) findHeart(ctx context.Context) error {
	return whenReady(ctx, func() error {
		found, err := c.far.instances(ctx, "heart")
		if err == nil {
			if c.heart = found[0]; c.heart.volume == "" {
				return errors.New("the container has no volume")
			}
			_, err = c.far.longestGap(ctx, c.heart.ip)
		}
		return err
	})
}

func (c *contest) runRestic(args ...string) (string, error) {
	cmd := c.scratch.Command(c.restic, append([]string{"--repo", c.scratch.Path("restic"), "--cache-dir", c.scratch.Path("restic-cache"), "--quiet"}, args...)...)
	cmd.Env = append(cmd.Env, "RESTIC_PASSWORD=bench")
	return output(c.network, cmd)
}

func (c *contest) change() error {
	c.seed++
	return c.data.change(c.files(), c.seed)
}

func (c *contest) saveLateChange(ctx context.Context) (stepResult, error) {
	c.seed++
	if err := (changeOrder{c.data, c.seed}).leave(c.heart.volume); err != nil {
		return stepResult{}, err
	}
	r, err := c.save(ctx)
	if _, left := os.Stat(filepath.Join(c.heart.volume, orderName)); err == nil && !errors.Is(left, fs.ErrNotExist) {
		err = errors.New("the Pause hook did not change the data")
	}
	return r, err
}

// save takes a snapshot, and then has restic back up the same state.
func (c *contest) save(ctx context.Context) (r stepResult, err error) {
	syscall.Sync() // so that the heart's wait for it is not taken for the pause
	if _, err := c.far.longestGap(ctx, c.heart.ip); err != nil {
		return r, err
	}
	r.Seconds.Serviced, r.AddedMiB.Serviced, err = timeGrowth(c.scratch.Path("store"), func() (err error) {
		c.latest, err = c.cli("snapshot", "add", "app")
		return err
	})
	if err != nil {
		return r, err
	}
	if r.Pause, err = c.pause(ctx); err != nil {
		return r, err
	}
	r.Seconds.Restic, r.AddedMiB.Restic, err = timeGrowth(c.scratch.Path("restic"), func() error {
		_, err := c.runRestic("backup", c.heart.volume)
		return err
	})
	return r, err
}

func (c *contest) pause(ctx context.Context) (pauseResult, error) {
	gap, gapErr := c.far.longestGap(ctx, c.heart.ip)
	list, err := c.cli("snapshot", "list", "app", "--json")
	var snapshots []domain.Snapshot
	if err = errors.Join(gapErr, err); err == nil {
		err = json.Unmarshal([]byte(list), &snapshots)
	}
	if err != nil {
		return pauseResult{}, err
	}
	i := slices.IndexFunc(snapshots, func(s domain.Snapshot) bool { return s.ID == c.latest })
	if i < 0 {
		return pauseResult{}, fmt.Errorf("snapshot %s is not listed", c.latest)
	}
	return pauseResult{round(gap, 3), float64(snapshots[i].PauseMillis) / 1000}, nil
}

// restore deletes the files, and requires that each program brings them back.
func (c *contest) restore(ctx context.Context) (seconds rivalry, err error) {
	want, err := checksum(c.files())
	if err := errors.Join(err, os.RemoveAll(c.files())); err != nil {
		return seconds, err
	}
	target := c.scratch.Path(diskName, "restored")
	restored := filepath.Join(target, c.files())
	if seconds.Serviced, err = timed(func() error { _, err := c.cli("snapshot", "rollback", c.latest, "--force-restart"); return err }); err != nil {
		return seconds, err
	}
	if err := c.findHeart(ctx); err != nil {
		return seconds, err
	}
	if seconds.Restic, err = timed(func() error { _, err := c.runRestic("restore", "latest", "--target", target); return err }); err != nil {
		return seconds, err
	}
	for _, dir := range []string{c.files(), restored} {
		if got, err := checksum(dir); err != nil {
			return seconds, err
		} else if got != want {
			return seconds, fmt.Errorf("%s has checksum %s, and what was saved had %s", dir, got, want)
		}
	}
	return seconds, nil
}

// timed starts with nothing left to write, so that neither program pays for the other.
func timed(do func() error) (seconds float64, err error) {
	syscall.Sync()
	began := time.Now()
	err = do()
	return round(time.Since(began).Seconds(), 3), err
}

func timeGrowth(store string, do func() error) (seconds, addedMiB float64, err error) {
	before, err := sizeMiB(store)
	if err == nil {
		seconds, err = timed(do)
	}
	if err != nil {
		return 0, 0, err
	}
	after, err := sizeMiB(store)
	return seconds, round(after-before, 2), err
}
