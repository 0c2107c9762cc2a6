package dao

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/rpc"
)

var errRivalRepair = domain.Errorf(domain.Conflict, "another `cluster recover` or `cluster confirm` has taken over; see `serviced status`")

// repair is the work on a tree that has lost data. Masters hold back until it ends, and a later one fences it.
type repair struct {
	cluster Cluster
	session coordinator.Session
	record  clusterRecord
	version int32
	now     time.Time
	epoch   int64 // the new one
}

// Accept takes the coordinator's data as it stands, however much was lost, by starting a new epoch.
func (s *Store) Accept(ctx context.Context, now time.Time) error {
	return s.repair(ctx, now, func(r *repair) error {
		if r.record.Partial {
			return domain.Errorf(domain.Conflict, "nothing was changed, as %v", errPartial)
		}
		return r.hold(ctx)
	})
}

// Recover puts this master's copy of the state in the place of the coordinator's data, and starts a new epoch.
// If it is cut short the cluster keeps holding back, and it may be repeated.
func (s *Store) Recover(ctx context.Context, now time.Time) error {
	about, nodes, err := s.copier.load(s.cluster.ID, rootDir)
	if err != nil {
		return domain.Errorf(domain.Conflict, "master %s cannot read its copy of the state: %v; move that file away, and restart the master", s.self.Name, err)
	}
	if about == nil {
		return domain.Errorf(domain.Conflict, "master %s has no copy of the state", s.self.Name)
	}
	return s.repair(ctx, now, func(r *repair) error {
		if err := r.refuseNewer(ctx, about.Position); err != nil {
			return err
		}
		r.record.Partial = true
		if err := r.hold(ctx); err != nil {
			return err
		}
		if err := r.putBack(ctx, s.copier.dirs, nodes); err != nil {
			return err
		}
		return r.awaitStocks(ctx)
	})
}

// absent is the version of a cluster's record that does not exist.
const absent = -2

func (s *Store) repair(ctx context.Context, now time.Time, mend func(*repair) error) error {
	session, err := connectMaster(ctx, s.backend, s.cluster)
	if err != nil {
		return s.explain(err)
	}
	defer session.Close()
	defer s.retry.Wake()
	r := &repair{cluster: s.cluster, session: session}
	record, version, err := readCluster(ctx, session)
	if errors.Is(err, errEmpty) {
		record, version, err = new(s.cluster.record(0)), absent, nil
	}
	if err == nil {
		r.record, r.version = *record, version
		// The time keeps the epoch above those that only a master that is down, or a host, has seen.
		r.now, r.epoch = now, max(now.UnixMilli(), s.furthest().Epoch+1, record.Epoch+1)
		err = mend(r)
	}
	if err == nil {
		err = r.disarm(ctx)
	}
	if err == nil {
		r.record.Older, r.record.Partial = false, false
		err = r.writeRecord(ctx)
	}
	if _, worded := errors.AsType[*domain.Error](err); err != nil && !worded {
		err = fmt.Errorf("cannot repair the data in %s: %w", s.where(), err)
	}
	return s.explain(err)
}

// refuseNewer keeps a copy from replacing data that is in use, or that has more.
func (r *repair) refuseNewer(ctx context.Context, copied Position) error {
	if r.version == absent || r.record.Partial {
		return nil
	}
	found, err := readCounters(ctx, r.session)
	if err != nil {
		return err
	}
	if found.Epoch = r.record.Epoch; !r.record.Older || found.Compare(copied) > 0 {
		return domain.Errorf(domain.Conflict, "nothing was changed, as ZooKeeper holds newer data than the copy; "+
			"if `serviced status` still says that it is older, run `serviced cluster confirm`")
	}
	return nil
}

// hold takes the new epoch, and makes every master hold back.
func (r *repair) hold(ctx context.Context) error {
	r.record.Epoch, r.record.Older = r.epoch, true
	return r.writeRecord(ctx)
}

func (r *repair) writeRecord(ctx context.Context) error {
	var ops []coordinator.Op
	if r.version == absent {
		ops, r.version = r.cluster.foundingOps(r.epoch, r.now), 0
	}
	err := r.session.Commit(ctx, append(ops, coordinator.Set(clusterPath, encode(r.record), r.version))...)
	if r.version++; errors.Is(err, coordinator.ErrBadVersion) || errors.Is(err, coordinator.ErrExists) {
		return errRivalRepair
	}
	return err
}

func (r *repair) commit(ctx context.Context, ops []coordinator.Op) error {
	fence := coordinator.Check(clusterPath, r.version)
	for _, batch := range coordinator.Batches(ops, fence.Size()) {
		err := r.session.Commit(ctx, slices.Concat([]coordinator.Op{fence}, batch)...)
		if refusal, ok := errors.AsType[*coordinator.OpError](err); ok && refusal.Index == 0 {
			return errRivalRepair
		} else if err != nil {
			return err
		}
	}
	return nil
}

// paths lists the children of some nodes.
func (r *repair) paths(ctx context.Context, dirs ...string) (paths []string, _ error) {
	for _, dir := range dirs {
		names, err := r.session.Children(ctx, dir, nil)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			paths = append(paths, dir+"/"+name)
		}
	}
	return paths, nil
}

// putBack makes the tree hold the nodes. It changes them in place, so that a host which is connected stays alive.
// Join tokens are not copied, and those that are found may have been withdrawn since.
func (r *repair) putBack(ctx context.Context, dirs []string, nodes map[string]coordinator.Node) error {
	found, err := r.paths(ctx, slices.Concat(dirs, []string{aliveDir, stocksDir, deploymentsDir, talliesDir, tokensDir, blobsDir})...)
	if err != nil {
		return err
	}
	exists := map[string]bool{}
	for _, at := range found {
		exists[at] = true
	}
	r.fitHosts(nodes, exists)
	var ops []coordinator.Op
	var formerHosts []string
	for _, at := range found {
		node, wanted := nodes[at]
		switch dir := path.Dir(at); {
		case dir == blobsDir && len(chunkPaths(at, node.Data)) > 0:
			chunks, err := r.paths(ctx, at)
			if err != nil {
				return err
			}
			for _, chunk := range chunks {
				exists[chunk] = true
			}
		case wanted, dir == blobsDir, ofHistory(at): // the janitor takes the blobs that nothing needs
		case dir == aliveDir:
			formerHosts = append(formerHosts, at)
		default:
			ops = append(ops, coordinator.Delete(at, coordinator.AnyVersion))
		}
	}
	for _, at := range slices.Sorted(maps.Keys(nodes)) {
		switch dir := path.Dir(at); {
		case !exists[at]:
			ops = append(ops, r.cluster.create(at, nodes[at].Data))
		case dir != reportsDir && dir != stocksDir && dir != aliveDir: // the host knows better
			ops = append(ops, coordinator.Set(at, nodes[at].Data, coordinator.AnyVersion))
		}
	}
	if err := r.commit(ctx, ops); err != nil {
		return err
	}
	for _, at := range formerHosts {
		_ = removeTree(ctx, r.session, at) // a host can keep this from going, and gains nothing by it
	}
	return nil
}

// fitHosts gives each host all of its nodes, in a form that suits the new epoch. One that was copied while it was being removed gets none.
func (r *repair) fitHosts(nodes map[string]coordinator.Node, exists map[string]bool) {
	ids := map[string]bool{}
	for at := range nodes {
		if dir := path.Dir(at); dir == hostsDir || dir == workDir || dir == reportsDir {
			ids[path.Base(at)] = true
		}
	}
	for id := range ids {
		hostPath, workPath, reportPath := hostsDir+"/"+id, workDir+"/"+id, reportsDir+"/"+id
		record, hasRecord := nodes[hostPath]
		work, hasWork := nodes[workPath]
		report, hasReport := nodes[reportPath]
		if !hasRecord || !hasWork || !hasReport {
			for _, at := range []string{hostPath, workPath, reportPath} {
				delete(nodes, at)
			}
			continue
		}
		nodes[aliveDir+"/"+id], nodes[stocksDir+"/"+id] = coordinator.Node{}, coordinator.Node{Data: encode(domain.Stock{})}
		if data, err := restamp(work.Data, r.epoch); err == nil { // one that cannot be read stays so, and status names it
			nodes[workPath] = coordinator.Node{Data: data}
		}
		// It was declared gone at a version of its report, and those begin again.
		if host, err := decode[domain.Host](record.Data); err == nil && host.GoneAt != nil {
			gone := *host.GoneAt == report.Version && !exists[reportPath]
			if host.GoneAt = nil; gone {
				host.GoneAt = new(int32(0))
			}
			nodes[hostPath] = coordinator.Node{Data: encode(host)}
		}
	}
}

// OwnCopy tells of this master's copy of the state, and of all the masters that it or the copy knows.
func (s *Store) OwnCopy() (rpc.StateCopy, []Master) {
	state := rpc.StateCopy{Seen: s.position()}
	about, nodes, err := s.copier.load(s.cluster.ID, mastersDir+"/")
	if err != nil {
		state.Problem = err.Error()
	} else if about != nil {
		state.Position, state.TakenAt = about.Position, about.TakenAt
	}
	masters := map[string]Master{}
	for _, node := range nodes {
		if master, err := decode[Master](node.Data); err == nil {
			masters[master.ID] = *master
		}
	}
	for _, master := range s.Masters() {
		masters[master.ID] = *master
	}
	delete(masters, s.self.ID)
	return state, slices.SortedFunc(maps.Values(masters), func(a, b Master) int { return cmp.Compare(a.Name, b.Name) })
}
