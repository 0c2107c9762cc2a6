package dao

import (
	"context"
	"errors"
	"fmt"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/rpc"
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
	// Partial comes with Older while a copy is being put back, when the data is of no one moment.
	Partial bool `json:",omitempty"`
}

// Position is how far the tree's history has come. A master keeps it on disk to notice a coordinator that has lost data.
type Position = rpc.Position

// ErrOtherCluster means that the coordinator holds a cluster that was made with another key.
var ErrOtherCluster = errors.New("it holds the data of another serviced cluster")

var (
	errEmpty = errors.New("it is empty, though this cluster had data there. Nothing is being stopped or moved. " +
		"Check that it is the right one, and then run `serviced cluster recover`, which fills it from the masters' own copies")
	errOlder = errors.New("it holds older data than this cluster has seen, as after a restore from a backup. Nothing is being stopped or moved. " +
		"Run `serviced cluster recover`, which brings it up to date from the masters' own copies. " +
		"Failing that, `serviced cluster confirm` makes the hosts run what the older data says")
	errPartial error = partialError{}
)

// partialError is a kind of errOlder.
type partialError struct{}

func (partialError) Is(target error) bool { return target == errOlder }

func (partialError) Error() string {
	return "a recovery is under way there, or was cut short. Nothing is being stopped or moved. If this lasts, run `serviced cluster recover` again"
}

const foundingAttempts = 5

// Found records a new cluster. It may be repeated, and so repeats itself when an answer is lost.
func Found(ctx context.Context, backend coordinator.Backend, cluster Cluster, now time.Time) error {
	for attempt := 1; ; attempt++ {
		session, err := connectMaster(ctx, backend, cluster)
		if err != nil {
			return err
		}
		err = session.Commit(ctx, cluster.foundingOps(now.UnixMilli(), now)...)
		if errors.Is(err, coordinator.ErrExists) {
			_, _, err = readCluster(ctx, session)
		}
		session.Close()
		if !coordinator.Unanswered(err) || attempt == foundingAttempts {
			return err
		}
	}
}

func (c Cluster) record(epoch int64) clusterRecord {
	return clusterRecord{ID: c.ID, Epoch: epoch, CACert: c.CA.Cert, SealedCAKey: c.Key.Seal(c.CA.Key)}
}

func (c Cluster) foundingOps(epoch int64, now time.Time) []coordinator.Op {
	grant := masterGrant(c.Key)
	var ops []coordinator.Op
	for _, path := range emptyNodes() {
		ops = append(ops, coordinator.Create(path, nil, grant))
	}
	ops = append(ops, coordinator.Create(clusterPath, encode(c.record(epoch)), grant))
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

// furthest counts the copy of the state too, which may have been brought from another master, and must not be overwritten by older data.
func (s *Store) furthest() Position {
	seen := s.position()
	if about, _, _ := s.copier.load(s.cluster.ID, aboutKey); about != nil && about.Compare(seen) > 0 {
		return about.Position
	}
	return seen
}

// verify makes sure that a new connection leads to this cluster's data, no older than it was last seen.
func (s *Store) verify(ctx context.Context, session coordinator.Session) error {
	seen := s.furthest()
	record, version, err := readCluster(ctx, session)
	if err != nil {
		return err
	}
	found, err := readCounters(ctx, session)
	if err != nil {
		return err
	}
	found.Epoch = record.Epoch
	if record.Partial {
		return errPartial
	}
	if record.Older {
		return errOlder
	}
	if found.Behind(seen) {
		record.Older = true
		_ = session.Commit(ctx, coordinator.Set(clusterPath, encode(record), version)) // the next check tries again
		return errOlder
	}
	if found.Epoch != s.position().Epoch {
		s.change(TopicPools, "", func() {
			s.cache.enterEpoch(found.Epoch)
			s.cache.position = found
		})
		s.chores.Wake()
	}
	return nil
}
