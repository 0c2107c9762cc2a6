package dao

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"serviced/coordinator"
	"serviced/internal/await"
	"serviced/internal/diskfile"
)

const (
	copyFileName = "state-copy.db"
	// copyGather lets a change be followed by the plan that it causes, and by the rest of its burst.
	copyGather = 500 * time.Millisecond
	// copyPause is the least time between a save and the next gathering, and copyShare keeps slow saves to a part of the time.
	copyPause = 500 * time.Millisecond
	copyShare = 10
	// longestCopyPause keeps one save that hung from holding up the next.
	longestCopyPause = 30 * time.Second
	cutTries         = 5
	// starvedAfter is how long changes may keep a copy from being saved before that is a problem.
	starvedAfter  = 5 * time.Minute
	readsInFlight = 16
)

var errNoLull = errors.New("changes follow each other too closely")

// copier keeps a copy of the state on the master's disk, from which a ZooKeeper that has lost it can be filled again.
// It is fed by the cache's watches, so it costs what the changes cost, and nothing while there are none.
type copier struct {
	// dirs are those whose children it copies. There are none on the embedded coordinator, which is on the same disk.
	dirs    []string
	due     await.Signal
	failure atomic.Pointer[string]

	mu   sync.Mutex
	news map[string]*coordinator.Node // by path; nil for one that is gone

	fileMu sync.Mutex
	file   copyFile

	// The rest belongs to keepCopy.
	unsaved map[string]*coordinator.Node
	// held has the paths in the file. It is nil until the first save, before which unsaved is the whole state.
	held     map[string]struct{}
	listedAt Position // when the blobs were last listed
}

func newCopier(dir string, backend coordinator.Backend) *copier {
	c := &copier{due: await.NewSignal(), news: map[string]*coordinator.Node{}, unsaved: map[string]*coordinator.Node{}}
	if dir != "" && backend.String() != "embedded" {
		c.file.path = filepath.Join(dir, copyFileName)
	}
	return c
}

// following has the dirs tell it of their changes. It leaves out what ends with a session, and what hosts send with each.
func (c *copier) following(dirs []coordinator.Dir) []coordinator.Dir {
	for i, dir := range dirs {
		if c.file.path == "" || slices.Contains([]string{leadersDir, liveMastersDir, aliveDir, stocksDir}, dir.Path) {
			continue
		}
		c.dirs = append(c.dirs, dir.Path)
		dirs[i].Apply = func(ctx context.Context, session coordinator.Session, name string, e *coordinator.Entry) error {
			err := dir.Apply(ctx, session, name, e)
			if err == nil {
				c.note(dir.Path+"/"+name, e)
			}
			return err
		}
	}
	return dirs
}

func (c *copier) follows(path string) bool {
	return slices.ContainsFunc(c.dirs, func(dir string) bool { return strings.HasPrefix(path, dir+"/") })
}

// ofHistory reports whether a node tells how far the tree has come, rather than what it holds.
func ofHistory(path string) bool {
	return path == clusterPath || path == editsPath || path == plansPath
}

func (c *copier) note(path string, e *coordinator.Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case ofHistory(path):
	case e == nil:
		c.news[path] = nil
	default:
		c.news[path] = new(e.Node)
	}
	c.due.Wake()
}

func (c *copier) takeNews() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for path, node := range c.news {
		_, held := c.held[path]
		put(c.unsaved, path, node, node != nil || held)
	}
	c.news = map[string]*coordinator.Node{}
}

// keepCopy saves what changes, until ctx ends. While the coordinator's data is in doubt it saves nothing.
func (s *Store) keepCopy(ctx context.Context) {
	c := s.copier
	defer func() {
		c.fileMu.Lock()
		defer c.fileMu.Unlock()
		c.file.close()
	}()
	for lastLull := time.Now(); ; {
		select {
		case <-c.due:
		case <-ctx.Done():
		}
		if !await.Pause(ctx, copyGather) {
			return
		}
		select {
		case <-c.due: // this save takes those changes too
		default:
		}
		if session, changed, _ := s.state(); session == nil {
			select {
			case <-changed:
			case <-ctx.Done():
			}
			c.due.Wake()
			continue
		}
		began := time.Now()
		err := s.saveCopy(ctx)
		if !errors.Is(err, errNoLull) {
			lastLull = time.Now()
		}
		switch {
		case err == nil:
			c.failure.Store(nil)
		case coordinator.Unanswered(err), ctx.Err() != nil, errors.Is(err, errNoLull) && time.Since(lastLull) < starvedAfter:
			c.due.Wake()
		default:
			if c.due.Wake(); c.failure.Swap(new(err.Error())) == nil {
				s.log.Warn("cannot keep this master's copy of the cluster's state current; trying on", "error", err)
			}
		}
		await.Pause(ctx, min(max(copyPause, copyShare*time.Since(began)), longestCopyPause))
	}
}

func (s *Store) saveCopy(ctx context.Context) error {
	c := s.copier
	at, deployments, err := s.cut(ctx)
	if err != nil {
		return err
	}
	session, err := s.awaitSession(ctx)
	if err != nil {
		return err
	}
	c.fileMu.Lock()
	defer c.fileMu.Unlock()
	if err := c.outliveDeletion(); err != nil {
		return err
	}
	if c.held == nil {
		if err := c.takeOver(); err != nil {
			return err
		}
	}
	changes := maps.Clone(c.unsaved)
	if err := c.addTallies(ctx, session, changes); err != nil {
		return err
	}
	if at.Epoch != c.listedAt.Epoch || at.Edits != c.listedAt.Edits {
		c.addDeployments(deployments, changes)
		if err := c.addBlobs(ctx, session, changes); err != nil {
			return err
		}
	}
	if err := c.file.save(copyLabel{ClusterID: s.cluster.ID, Position: at, TakenAt: time.Now().UTC()}, changes); err != nil {
		return err
	}
	for path, node := range changes {
		put(c.held, path, struct{}{}, node != nil)
	}
	c.unsaved, c.listedAt = map[string]*coordinator.Node{}, at
	return nil
}

// cut gathers the news up to a moment between two edits, so that the copy has each whole or not at all.
// It need not wait for a lull in plans: a leader expects any part of one to have been written.
func (s *Store) cut(ctx context.Context) (at Position, deployments []string, _ error) {
	for range cutTries {
		at = s.position()
		if err := s.catchUp(ctx, s.catalog, s.runtime); err != nil {
			return at, nil, err
		}
		s.copier.takeNews()
		s.cache.mu.RLock()
		deployments = slices.Collect(maps.Keys(s.cache.deployed))
		s.cache.mu.RUnlock()
		if err := s.catchUp(ctx, s.catalog); err != nil {
			return at, nil, err
		}
		if now := s.position(); now.Epoch == at.Epoch && now.Edits == at.Edits {
			return at, deployments, nil
		}
	}
	return at, nil, errNoLull
}

// outliveDeletion begins a new file if somebody has deleted the open one, which alone has what has not changed lately.
func (c *copier) outliveDeletion() error {
	if _, err := os.Stat(c.file.path); c.held == nil || c.file.db == nil || !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	_, nodes, err := c.file.load(rootDir)
	if err != nil {
		return err
	}
	for path, node := range nodes {
		if _, changed := c.unsaved[path]; !changed && c.follows(path) {
			c.unsaved[path] = &node
		}
	}
	c.file.close()
	c.held, c.listedAt = nil, Position{}
	return nil
}

// takeOver reads what an earlier run left, and deletes from it what has gone since. A file that cannot be read is begun anew.
func (c *copier) takeOver() error {
	held := map[string]struct{}{}
	if err := c.file.each(rootDir, func(path string, _ coordinator.Node) { held[path] = struct{}{} }); diskfile.IsFull(err) {
		return err
	} else if err != nil {
		c.file.close()
		if err := os.Remove(c.file.path); err != nil {
			return err
		}
		clear(held)
	}
	for path := range held {
		if _, stands := c.unsaved[path]; !stands && c.follows(path) {
			c.unsaved[path] = nil
		}
	}
	c.held = held
	return nil
}

// addTallies reads those of the jobs that have changed, as nothing watches them.
func (c *copier) addTallies(ctx context.Context, session coordinator.Session, changes map[string]*coordinator.Node) error {
	var paths []string
	for path, job := range c.unsaved {
		if id, ok := below(jobsDir, path); ok && job == nil {
			changes[talliesDir+"/"+id] = nil
		} else if ok {
			paths = append(paths, talliesDir+"/"+id)
		}
	}
	tallies, err := readAll(ctx, session, paths)
	maps.Copy(changes, tallies)
	return err
}

func (c *copier) addDeployments(keys []string, changes map[string]*coordinator.Node) {
	for path := range c.held {
		if _, ok := below(deploymentsDir, path); ok {
			changes[path] = nil
		}
	}
	for _, key := range keys {
		path := child(deploymentsDir, key)
		_, held := c.held[path]
		put(changes, path, &coordinator.Node{Data: encode(struct{}{})}, !held)
	}
}

// addBlobs may come after the cut: a blob never changes, and outlasts what refers to it by a sweep.
func (c *copier) addBlobs(ctx context.Context, session coordinator.Session, changes map[string]*coordinator.Node) error {
	names, err := session.Children(ctx, blobsDir, nil)
	if err != nil {
		return err
	}
	var lacking []string
	listed := make(map[string]bool, len(names))
	for _, name := range names {
		listed[name] = true
		if _, held := c.held[blobsDir+"/"+name]; !held {
			lacking = append(lacking, blobsDir+"/"+name)
		}
	}
	for path := range c.held {
		if rest, ok := below(blobsDir, path); ok {
			if name, _, _ := strings.Cut(rest, "/"); !listed[name] {
				changes[path] = nil
			}
		}
	}
	heads, err := readAll(ctx, session, lacking)
	if err != nil {
		return err
	}
	for path, head := range heads {
		paths := chunkPaths(path, head.Data)
		chunks, err := readAll(ctx, session, paths)
		if err != nil {
			return err
		}
		if len(chunks) == len(paths) { // or it is being staged, and the edit that uses it is yet to come
			changes[path] = head
			maps.Copy(changes, chunks)
		}
	}
	return nil
}

func chunkPaths(blobPath string, head []byte) (paths []string) {
	line, _, _ := bytes.Cut(head, []byte("\n"))
	if header, err := decode[blobHeader](line); err == nil {
		for i := range min(header.Chunks, maxBlobBytes/chunkBytes+1) {
			paths = append(paths, child(blobPath, strconv.Itoa(i)))
		}
	}
	return paths
}

// readAll reads several nodes at a time, and leaves out those that do not exist.
func readAll(ctx context.Context, session coordinator.Session, paths []string) (map[string]*coordinator.Node, error) {
	nodes := make(map[string]*coordinator.Node, len(paths))
	var mu sync.Mutex
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(readsInFlight)
	for _, path := range paths {
		reading.Go(func() error {
			node, err := session.Get(ctx, path, nil)
			if errors.Is(err, coordinator.ErrNoNode) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			put(nodes, path, &node, err == nil)
			return err
		})
	}
	err := reading.Wait()
	return nodes, err
}

// load is the file's, but takes another cluster's copy for none.
func (c *copier) load(clusterID, prefix string) (*copyLabel, map[string]coordinator.Node, error) {
	if c.file.path == "" {
		return nil, nil, nil
	}
	c.fileMu.Lock()
	defer c.fileMu.Unlock()
	if c.file.db == nil {
		defer c.file.close()
	}
	about, nodes, err := c.file.load(prefix)
	if err != nil || about == nil || about.ClusterID != clusterID {
		return nil, nil, err
	}
	return about, nodes, nil
}
