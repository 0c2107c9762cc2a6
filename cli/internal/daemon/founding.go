package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"serviced/coordinator"
	"serviced/coordinator/embedded"
	"serviced/dao"
	"serviced/domain"
	"serviced/internal/format"
	"serviced/internal/pki"
	"serviced/internal/rpc"
	"serviced/node"
)

const (
	masterFormat          format.Version = 1
	defaultSessionTimeout                = 5 * time.Second
)

// masterState is what a master keeps on disk. It holds the cluster key.
type masterState struct {
	ID      string
	Cluster dao.Cluster
	// Founded is set once the coordinator is known to have held the cluster.
	Founded bool
	zooKeeperAccess
	SessionTimeoutMillis int64
	// PoolID is the pool of the master's own agent.
	PoolID string
	// Proven holds the earlier way to ZooKeeper, until the present one has worked.
	Proven *zooKeeperAccess `json:"-"`
}

func (s *masterState) sessionTimeout() time.Duration {
	return cmp.Or(time.Duration(s.SessionTimeoutMillis)*time.Millisecond, defaultSessionTimeout)
}

func (p *process) masterFile() string { return filepath.Join(p.DataDir, "master.json") }

// establish finds the master's cluster: the one on its disk, the one that it is invited to, or a new one.
func (p *process) establish(ctx context.Context, options MasterOptions) (*masterState, coordinator.Backend, error) {
	state := &masterState{ID: pki.RandomID(12), PoolID: domain.DefaultPool}
	if err := masterFormat.ReadFile(p.masterFile(), state); err != nil {
		return nil, nil, err
	}
	if err := p.refuseMistakes(state, options); err != nil {
		return nil, nil, err
	}
	if options.Join != "" {
		if err := p.joinAsMaster(ctx, state, options.Join); err != nil {
			return nil, nil, err
		}
	}
	proven := state.zooKeeperAccess
	moving := state.Founded && len(state.ZooKeeper) == 0 && len(options.ZooKeeper) > 0
	if !state.Founded {
		state.zooKeeperAccess = zooKeeperAccess{}
	}
	var err error
	if state.zooKeeperAccess, err = state.with(options.ZooKeeper, options.ZooKeeperTLS); err != nil {
		return nil, nil, err
	}
	state.SessionTimeoutMillis = cmp.Or(options.SessionTimeout.Milliseconds(), state.SessionTimeoutMillis)
	backend, err := p.openCoordinator(state)
	switch {
	case err != nil:
		return nil, nil, err
	case !state.Founded:
		err = p.found(ctx, state, backend)
	case moving:
		err = p.moveToZooKeeper(ctx, state, backend)
	default:
		state.Proven, err = &proven, state.Cluster.Key.Validate()
	}
	if errors.Is(err, dao.ErrOtherCluster) {
		return nil, nil, fmt.Errorf("cannot use ZooKeeper at %s: %w; to add a master to that cluster, give --join what `serviced host token default --master` prints", backend, err)
	}
	if err != nil {
		return nil, nil, err
	}
	state.Founded, state.Cluster.CA.Life = true, cmp.Or(options.CertificateLife, state.Cluster.CA.Life)
	return state, backend, p.saveMaster(*state)
}

// saveMaster keeps the last way to ZooKeeper that worked until a new one has, so that a typing slip is not remembered.
func (p *process) saveMaster(state masterState) error {
	if state.Proven != nil {
		state.zooKeeperAccess = *state.Proven
	}
	return masterFormat.WriteFile(p.masterFile(), state)
}

// refuseMistakes keeps a slip from making a new cluster, or from bringing a real one into `serviced dev`.
func (p *process) refuseMistakes(state *masterState, options MasterOptions) error {
	isHost := node.HasJoined(p.agentDir())
	switch {
	case options.Dev && (isHost || len(state.ZooKeeper) > 0):
		return fmt.Errorf("%s belongs to `serviced server` or `serviced agent`; give dev another --data-dir", p.DataDir)
	case state.Founded || options.Join != "":
		return nil
	case isHost:
		return fmt.Errorf("%s belongs to a host of a cluster, so no new cluster is made there; "+
			"run `serviced agent`, or make this machine a master too with `serviced server --join TOKEN`", p.DataDir)
	case p.hasKeyFile():
		return fmt.Errorf("%s has a host's key file, so no new cluster is made there; run `serviced agent`, or set SERVICED_MASTER=0", p.DataDir)
	case options.MeantToJoin:
		return errors.New("the token in --join or SERVICED_JOIN is empty; give it what `serviced host token POOL --master` prints")
	default:
		return nil
	}
}

func (p *process) joinAsMaster(ctx context.Context, state *masterState, text string) error {
	token, err := pki.ParseToken(text)
	if err != nil {
		return err
	}
	if state.Founded {
		if !token.Pins(state.Cluster.CA.Cert) {
			return fmt.Errorf("%s belongs to a master of another cluster (%s); if that was made by accident and runs nothing, remove the directory", p.DataDir, state.Cluster.ID)
		}
		return nil
	}
	masters := rpc.NewJoiner(token)
	defer masters.Close()
	welcome, err := masters.JoinMaster(ctx, rpc.MasterJoin{Secret: token.Secret})
	if err != nil {
		return fmt.Errorf("join the cluster: %w", err)
	}
	state.Cluster, state.Founded, state.PoolID = dao.Cluster{ID: welcome.ClusterID, Key: welcome.Key, CA: welcome.CA}, true, welcome.PoolID
	state.zooKeeperAccess = zooKeeperAccess{welcome.Directory.ZooKeeper, welcome.Directory.ZooKeeperTLS}
	state.SessionTimeoutMillis = welcome.Directory.SessionTimeoutMillis
	return nil
}

func (p *process) openCoordinator(state *masterState) (coordinator.Backend, error) {
	if len(state.ZooKeeper) == 0 {
		tree, err := p.openEmbedded()
		if err != nil {
			return nil, err
		}
		p.onClose(tree.Close)
		return tree, nil
	}
	backend, err := state.open(state.sessionTimeout(), p.Log)
	if err != nil {
		return nil, err
	}
	state.ZooKeeper = strings.Split(backend.String(), ",") // with their ports
	return backend, nil
}

func (p *process) openEmbedded() (*embedded.Tree, error) {
	return embedded.Open(filepath.Join(p.DataDir, "coordinator"))
}

// found saves the new cluster's key before it is used, so that a crash cannot leave data that nobody can open.
func (p *process) found(ctx context.Context, state *masterState, backend coordinator.Backend) (err error) {
	if state.Cluster.ID == "" {
		if state.Cluster, err = dao.NewCluster(time.Now()); err != nil {
			return err
		}
		if err := masterFormat.WriteFile(p.masterFile(), state); err != nil {
			return err
		}
	}
	err = dao.Found(ctx, backend, state.Cluster, time.Now())
	if errors.Is(err, dao.ErrOtherCluster) && len(state.ZooKeeper) == 0 {
		return fmt.Errorf("%s holds a cluster, but %s lacks its key; restore that file, or use another --data-dir", p.DataDir, p.masterFile())
	}
	if err != nil && !errors.Is(err, dao.ErrOtherCluster) {
		return fmt.Errorf("start a new cluster: %w", err)
	}
	return err
}

func (p *process) moveToZooKeeper(ctx context.Context, state *masterState, backend coordinator.Backend) error {
	tree, err := p.openEmbedded()
	if err != nil {
		return err
	}
	if err := errors.Join(dao.Move(ctx, tree, backend, state.Cluster, time.Now()), tree.Close()); err != nil {
		if errors.Is(err, dao.ErrOtherCluster) {
			return dao.ErrOtherCluster
		}
		return fmt.Errorf("move the cluster to ZooKeeper: %w", err)
	}
	p.Log.Info("moved the cluster from the embedded coordinator to ZooKeeper", "zookeeper", backend.String())
	return nil
}
