package daemon

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"serviced/cli/internal/conf"
	"serviced/coordinator"
	"serviced/dao"
	"serviced/dao/history"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/diskfile"
	"serviced/internal/rpc"
	"serviced/node"
	"serviced/scheduler"
	"serviced/scheduler/chronicle"
	"serviced/web"
)

// readyPatience is how long a master waits to be in working order before it lets clients in to see why it is not.
const readyPatience = 5 * time.Second

// MasterOptions say which cluster a master belongs to. Those left empty stay as they were at its last start.
type MasterOptions struct {
	ZooKeeper       []string
	ZooKeeperTLS    TLSChange
	SessionTimeout  time.Duration
	CertificateLife time.Duration
	Join            string
	// MeantToJoin is set if a token was given, if only an empty one.
	MeantToJoin bool
	Dev         bool
	// BackupsDir holds the backups of the legacy routes. By default it is in the data directory.
	BackupsDir string
	// SnapshotTTL is for applications that set none. Unlike the others, it is the default again once it is empty.
	SnapshotTTL string
	// Certificate is added to the cluster's, unless it is nil.
	Certificate *api.CertificateFiles
	// History needs only its limits and its Elasticsearch.
	History history.Config
}

type master struct {
	*process
	state   *masterState
	backend coordinator.Backend
	store   *dao.Store
	history *history.Archive
	facade  *facade.Facade
	invited bool // it was started with a token
}

func (p *process) startMaster(ctx context.Context, options MasterOptions) (*master, error) {
	state, backend, err := p.establish(ctx, options)
	if err != nil {
		return nil, err
	}
	m := &master{process: p, state: state, backend: backend, invited: options.Join != ""}
	address := p.address(state.ZooKeeper)
	if err := m.openStore(address, options.SnapshotTTL); err != nil {
		return nil, err
	}
	if err := m.openHistory(ctx, options.History); err != nil {
		return nil, err
	}
	ownHost, _, _ := net.SplitHostPort(address)
	creds, err := state.Cluster.CA.NewCredentials(api.MasterName, rpc.MasterName, ownHost, "localhost", "127.0.0.1", "::1")
	if err != nil {
		return nil, err
	}
	backupsDir, err := filepath.Abs(cmp.Or(options.BackupsDir, filepath.Join(p.DataDir, "backups")))
	if err != nil {
		return nil, err
	}
	strategies, agents := p.Strategies, rpc.NewAgents(creds)
	p.onClose(func() error { agents.Close(); return nil })
	peers := rpc.NewPeers(creds)
	p.onClose(func() error { peers.Close(); return nil })
	m.facade = facade.New(facade.Config{
		Store: m.store, History: m.history, Strategies: strategies, Agents: agents, Peers: peers, Examiner: m.examiner(agents), BackupsDir: backupsDir, Log: p.Log,
		ZooKeeper: forOthers(state.ZooKeeper, address), ZooKeeperTLS: state.ZooKeeperTLS, SessionTimeout: state.sessionTimeout(),
	})
	p.server.Welcome(rpc.Browsers{Certificate: m.facade.Access.Certificate, PlainOnLoopback: options.Dev})
	p.server.AddMaster(creds, m.facade.Members, m.monitored(ctx, web.New(m.facade, p.Log)))
	m.beExaminedWith(node.Config{})
	p.start(ctx, func(ctx context.Context) error { m.store.Run(ctx); return nil })
	p.start(ctx, func(ctx context.Context) error { m.facade.History.Watch(ctx); return nil })
	context.AfterFunc(ctx, m.facade.Views.Close)
	p.start(ctx, m.saveOnceConnected)
	p.start(ctx, m.paceCollector)
	if options.Certificate != nil {
		p.start(ctx, func(ctx context.Context) error { m.addCertificate(ctx, *options.Certificate); return nil })
	}
	p.start(ctx, func(ctx context.Context) error {
		m.store.KeepLocalStore(ctx, filepath.Join(p.DataDir, "snapshots"))
		return nil
	})
	// These end together, so that the pools are handed over while calls drain, which takes a second or two.
	p.start(ctx, func(ctx context.Context) error { return p.server.Serve(ctx, p.listener) }, func(ctx context.Context) error {
		scheduler.Run(ctx, m.store, strategies, p.Log, scheduler.WithAgents(agents), scheduler.WithCustodians(agents), scheduler.WithTimings(p.metrics.TimePlans()))
		return nil
	})
	p.start(ctx, func(ctx context.Context) error { <-ctx.Done(); m.facade.BackupFiles.Close(); return nil })
	// It ends before the server does: other masters record what it leaves only once they get no answer here.
	p.start(ctx, func(ctx context.Context) error { chronicle.Run(ctx, m.store, m.facade.History, peers); return nil })
	return m, nil
}

func (m *master) saveOnceConnected(ctx context.Context) error {
	if m.state.Proven == nil || reflect.DeepEqual(*m.state.Proven, m.state.zooKeeperAccess) {
		return nil
	}
	feed := m.store.Watch(dao.TopicSeats)
	defer feed.Close()
	for !m.store.Connected() {
		select {
		case <-feed.Wake():
		case <-ctx.Done():
			return nil
		}
	}
	proven := *m.state
	proven.Proven = nil
	return m.saveMaster(proven)
}

func (m *master) openStore(address, snapshotTTL string) (err error) {
	positionFile := filepath.Join(m.DataDir, "position.json")
	var position struct {
		ClusterID string
		dao.Position
	}
	if err := masterFormat.ReadFile(positionFile, &position); err != nil {
		return err
	}
	if position.ClusterID != m.state.Cluster.ID {
		position.ClusterID, position.Position = m.state.Cluster.ID, dao.Position{}
	}
	m.store, err = dao.NewStore(dao.Config{
		Backend: m.backend, Cluster: m.state.Cluster, Dir: m.DataDir, Log: m.Log, Seen: position.Position,
		Self: dao.Master{ID: m.state.ID, Name: m.Name, Address: address, Version: m.Version, Strategies: m.Strategies.Names(), SnapshotTTL: snapshotTTL},
		Remember: func(seen dao.Position) error {
			position.Position = seen
			return masterFormat.WriteFile(positionFile, position)
		},
	})
	return err
}

// awaitReady waits, for a while at most, until the default pool has a leader, there is a snapshot store and the given hosts are alive.
func (m *master) awaitReady(ctx context.Context, hostIDs ...string) {
	ctx, cancel := context.WithTimeout(ctx, readyPatience)
	defer cancel()
	feed := m.store.Watch(dao.TopicSeats | dao.TopicHosts | dao.TopicData)
	defer feed.Close()
	for m.store.Sync(ctx) == nil {
		pool := m.store.Pool(domain.DefaultPool)
		if pool != nil && pool.Leader != "" && m.store.CurrentStore() != nil && !slices.ContainsFunc(hostIDs, func(id string) bool {
			host := m.store.Host(id)
			return host == nil || !host.Alive
		}) {
			return
		}
		select {
		case <-feed.Wake():
		case <-ctx.Done():
		}
	}
}

func (p *process) adminFile() string { return filepath.Join(p.DataDir, conf.AdminFile) }

// keepAdminFile writes the CLI's file now, and again whenever the masters change.
func (m *master) keepAdminFile(ctx context.Context) error {
	feed := m.store.Watch(dao.TopicSeats)
	m.onClose(func() error { feed.Close(); return nil })
	var written []string
	write := func() error {
		own := m.store.Self().Address
		others := slices.DeleteFunc(m.store.MasterAddresses(), func(address string) bool { return address == own })
		if len(m.store.Masters()) == 0 { // the coordinator is away, so the last file knows best
			last, _ := conf.Read(m.adminFile())
			others = slices.DeleteFunc(last.Endpoints, func(address string) bool { return address == own || address == m.localAddress() })
		}
		endpoints := append([]string{own}, others...)
		if m.localAddress() != own { // it works even where the machine cannot reach its own public address
			endpoints = append(endpoints, m.localAddress())
		}
		if slices.Equal(endpoints, written) {
			return nil
		}
		written = endpoints
		return conf.Write(m.adminFile(), conf.Client{Endpoints: endpoints, CA: m.state.Cluster.CA.PEM(), Token: m.state.Cluster.Key.AdminToken()})
	}
	if err := write(); err != nil {
		if _, missing := os.Stat(m.adminFile()); missing != nil || !diskfile.IsFull(err) {
			return err
		}
		m.Log.Warn("cannot update the CLI's list of masters", "error", err)
	}
	m.start(ctx, func(ctx context.Context) error {
		for {
			select {
			case <-feed.Wake():
				if err := write(); err != nil {
					m.Log.Warn("cannot update the CLI's list of masters", "error", err)
				}
			case <-ctx.Done():
				return nil
			}
		}
	})
	return nil
}

func (p *process) removeAdminFile() error {
	if err := os.Remove(p.adminFile()); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
