package dao

import (
	"context"
	"errors"
	"fmt"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/pki"
)

// Cluster is what a master keeps on its own disk of the cluster that it belongs to.
type Cluster struct {
	ID  string
	Key pki.Key
	CA  pki.CA
}

// NewCluster makes the identity of a cluster, which Found then records.
func NewCluster(now time.Time) (Cluster, error) {
	id := pki.RandomID(16)
	ca, err := pki.NewCA(id, now)
	return Cluster{ID: id, Key: pki.NewKey(), CA: ca}, err
}

type clusterRecord struct {
	ID          string
	Epoch       int64
	CACert      []byte
	SealedCAKey []byte
	// Older is set by a master that has seen later data, so that those that have not hold back too.
	Older bool `json:",omitempty"`
}

// Position is how far the tree's history has come. A master keeps it on disk to notice a coordinator that has lost data.
type Position struct {
	Epoch int64
	Edits int32
	Plans int32
}

// behind compares the counters by their difference, which stays right when they wrap.
func (p Position) behind(seen Position) bool {
	if p.Epoch != seen.Epoch {
		return p.Epoch < seen.Epoch
	}
	return p.Edits-seen.Edits < 0 || p.Plans-seen.Plans < 0
}

// ErrOtherCluster means that the coordinator holds a cluster that was made with another key.
var ErrOtherCluster = errors.New("it holds the data of another serviced cluster")

var (
	errEmpty = errors.New("it is empty, though this cluster had data there. Nothing is being stopped or moved. " +
		"Check that it is the right one, and restore its data from a backup. " +
		"To start afresh instead, run `serviced cluster confirm` and join each host again")
	errOlder = errors.New("it holds older data than this cluster has seen, as after a restore from a backup. Nothing is being stopped or moved. " +
		"Restore newer data if there is any. Otherwise run `serviced cluster confirm`, which makes the hosts run what the older data says")
)

// Found records a new cluster. It may be repeated.
func Found(ctx context.Context, backend coordinator.Backend, cluster Cluster, now time.Time) error {
	session, err := connectMaster(ctx, backend, cluster)
	if err != nil {
		return err
	}
	defer session.Close()
	err = session.Commit(ctx, cluster.foundingOps(now.UnixMilli(), now)...)
	if errors.Is(err, coordinator.ErrExists) {
		_, _, err = readCluster(ctx, session)
	}
	return err
}

func (c Cluster) foundingOps(epoch int64, now time.Time) []coordinator.Op {
	grant := masterGrant(c.Key)
	var ops []coordinator.Op
	for _, path := range emptyNodes() {
		ops = append(ops, coordinator.Create(path, nil, grant))
	}
	record := clusterRecord{ID: c.ID, Epoch: epoch, CACert: c.CA.Cert, SealedCAKey: c.Key.Seal(c.CA.Key)}
	ops = append(ops, coordinator.Create(clusterPath, encode(record), grant))
	return append(ops, newPoolOps(domain.NewPool(domain.DefaultPool, now), grant)...)
}

// readCluster passes through the quorum first, so that a lagging server is not taken for lost data.
func readCluster(ctx context.Context, session coordinator.Session) (*clusterRecord, int32, error) {
	var node coordinator.Node
	err := session.Commit(ctx, coordinator.Check(clusterPath, coordinator.AnyVersion))
	if err == nil {
		node, err = session.Get(ctx, clusterPath, nil)
	}
	switch {
	case errors.Is(err, coordinator.ErrNoNode):
		return nil, 0, errEmpty
	case errors.Is(err, coordinator.ErrDenied):
		return nil, 0, ErrOtherCluster
	case err != nil:
		return nil, 0, err
	}
	record, err := decode[clusterRecord](node.Data)
	if err != nil {
		return nil, 0, fmt.Errorf("cannot read %s: %w", clusterPath, err)
	}
	return record, node.Version, nil
}

// readCounters is the position less its epoch.
func readCounters(ctx context.Context, session coordinator.Session) (Position, error) {
	edits, err := session.Get(ctx, editsPath, nil)
	if err != nil {
		return Position{}, err
	}
	plans, err := session.Get(ctx, plansPath, nil)
	return Position{Edits: edits.Version, Plans: plans.Version}, err
}

// verify makes sure that a new connection leads to this cluster's data, no older than it was last seen.
func (s *Store) verify(ctx context.Context, session coordinator.Session) error {
	seen := s.position()
	record, version, err := readCluster(ctx, session)
	if err != nil {
		return err
	}
	found, err := readCounters(ctx, session)
	if err != nil {
		return err
	}
	found.Epoch = record.Epoch
	if record.Older {
		return errOlder
	}
	if found.behind(seen) {
		record.Older = true
		_ = session.Commit(ctx, coordinator.Set(clusterPath, encode(record), version)) // the next check tries again
		return errOlder
	}
	if found.Epoch != seen.Epoch {
		s.change(TopicPools, "", func() { s.cache.position = found })
		s.chores.Wake()
	}
	return nil
}

// Accept takes the coordinator's data as it stands, however much was lost, by starting a new epoch.
func (s *Store) Accept(ctx context.Context, now time.Time) error {
	session, err := connectMaster(ctx, s.backend, s.cluster)
	if err != nil {
		return s.explain(err)
	}
	defer session.Close()
	// The time keeps the epoch above those that only a master that is down, or a host, has seen.
	epoch := max(now.UnixMilli(), s.position().Epoch+1)
	record, version, err := readCluster(ctx, session)
	switch {
	case errors.Is(err, errEmpty):
		err = session.Commit(ctx, s.cluster.foundingOps(epoch, now)...)
	case err == nil:
		record.Epoch, record.Older = max(epoch, record.Epoch+1), false
		err = session.Commit(ctx, coordinator.Set(clusterPath, encode(record), version))
	}
	if err != nil {
		return s.explain(fmt.Errorf("cannot accept the data in %s: %w", s.where(), err))
	}
	s.retry.Wake()
	return nil
}

// addLaterDirs completes the tree of a cluster that was founded before it had these.
func (s *Store) addLaterDirs(ctx context.Context, session coordinator.Session) error {
	for _, dir := range []string{certificatesDir, usersDir, ticketsDir, jobsDir, talliesDir, schedulesDir} {
		_, err := session.Get(ctx, dir, nil)
		if errors.Is(err, coordinator.ErrNoNode) {
			err = session.Commit(ctx, coordinator.Create(dir, nil, s.grant))
		}
		if err != nil && !errors.Is(err, coordinator.ErrExists) {
			return err
		}
	}
	return nil
}
