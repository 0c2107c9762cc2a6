// Package facade is what a user can do. Each area is a small type that checks its input and makes one change whole.
// Errors carry a domain.Kind.
package facade

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
	"serviced/scheduler/strategy"
)

// Config is what a Facade needs.
type Config struct {
	Store      *dao.Store
	Strategies strategy.Registry
	Agents     Agents
	// ZooKeeper, ZooKeeperTLS and SessionTimeout are passed on to machines that join. The first is empty on the embedded coordinator.
	ZooKeeper      []string
	ZooKeeperTLS   pki.ClientTLS
	SessionTimeout time.Duration
	// History is where this master keeps records. Without it none are kept.
	History Archive
	// Peers may be nil, and then only this master's history is read.
	Peers Peers
	// Examiner may be nil, and then there is no checkup.
	Examiner Examiner
	// BackupsDir is the absolute path of the directory of BackupFiles.
	BackupsDir string
	// Log may be nil.
	Log *slog.Logger
}

// Agents reaches the hosts.
type Agents interface {
	Logs(ctx context.Context, hostID, address, key string, options domain.LogOptions) (io.ReadCloser, error)
}

// Facade holds the areas.
type Facade struct {
	Cluster      Cluster
	Doctor       Doctor
	Pools        Pools
	Hosts        Hosts
	Templates    Templates
	Apps         Apps
	Services     Services
	Instances    Instances
	Jobs         Jobs
	Schedules    Schedules
	Secrets      Secrets
	Certificates Certificates
	Stores       Stores
	Operations   Operations
	Snapshots    Snapshots
	Volumes      Volumes
	Backups      Backups
	BackupFiles  *BackupFiles
	Members      Members
	Subjects     Subjects
	Views        Views
	Usage        Usage
	Metrics      Metrics
	Access       Access
	History      History
}

// New makes a facade.
func New(cfg Config) *Facade {
	s, strays := state{store: cfg.Store, strategies: cfg.Strategies, others: cfg.Peers}, &strays{}
	history := newHistory(cfg)
	cluster := Cluster{state: s, history: history, strays: strays}
	access, backups := newAccess(s), Backups{state: s, pools: Pools{state: s, agents: cfg.Agents}}
	return &Facade{
		Cluster:      cluster,
		Doctor:       Doctor{state: s, examine: cfg.Examiner, busy: make(chan struct{}, 1)},
		Views:        Views{state: s, cluster: cluster, changes: newChangeHub(cfg.Store)},
		Pools:        Pools{state: s, agents: cfg.Agents},
		Hosts:        Hosts{state: s, embedded: len(cfg.ZooKeeper) == 0},
		Templates:    Templates{state: s},
		Services:     Services{state: s},
		Apps:         Apps{state: s, agents: cfg.Agents},
		Instances:    Instances{state: s, agents: cfg.Agents},
		Jobs:         Jobs{state: s},
		Schedules:    Schedules{state: s},
		History:      history,
		Secrets:      Secrets{state: s},
		Subjects:     Subjects{state: s},
		Access:       access,
		Certificates: Certificates{state: s},
		Stores:       Stores{state: s},
		Operations:   Operations{state: s},
		Snapshots:    Snapshots{state: s},
		Volumes:      Volumes{state: s},
		Usage:        Usage{state: s},
		Metrics:      Metrics{state: s, archive: cfg.History},
		Backups:      backups,
		BackupFiles:  &BackupFiles{backups: backups, access: access, dir: cfg.BackupsDir, log: history.log},
		Members:      Members{state: s, ownHistory: ownHistory{history}, archive: cfg.History, hub: &routeHub{state: s}, reports: newReportDesk(cfg.Store), strays: strays, zooKeeper: cfg.ZooKeeper, zooKeeperTLS: cfg.ZooKeeperTLS, sessionTimeout: cfg.SessionTimeout},
	}
}

// Notices collects what a caller should know about an answer. It serves one call at a time.
type Notices struct {
	stale string
	// stored has the applications that the call has written, which the cache may not have yet.
	stored []*dao.App
}

// Stale says why the answer was only the last known state. It is empty for a current one.
func (n *Notices) Stale() string { return n.stale }

type noticesKey struct{}

// WithNotices returns a context whose calls leave their notices in the result.
func WithNotices(ctx context.Context) (context.Context, *Notices) {
	notices := &Notices{}
	return context.WithValue(ctx, noticesKey{}, notices), notices
}

func notice(ctx context.Context, stale string) {
	if notices, ok := ctx.Value(noticesKey{}).(*Notices); ok {
		notices.stale = stale
	}
}

const (
	syncPatience = 10 * time.Second
	// awaitPatience is how long a request waits for the leaders: more than an instance may take to stop.
	awaitPatience = 40 * time.Second
	awaitPause    = 20 * time.Millisecond
)

// state is what the areas share.
type state struct {
	store      *dao.Store
	strategies strategy.Registry
	others     Peers // nil if no other master is asked
}

// refresh readies the cache for a read.
func (s state) refresh(ctx context.Context) error {
	stale, err := s.store.Refresh(ctx)
	notice(ctx, stale)
	return err
}

// sync readies the cache for a change that depends on hosts' work or reports.
func (s state) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	return s.store.Sync(ctx)
}

// transact is the store's Update, which also notes what was stored.
func (s state) transact(ctx context.Context, build func(*dao.Tx) error) error {
	var last *dao.Tx
	err := s.store.Update(ctx, func(tx *dao.Tx) error {
		if err := s.checkStanding(ctx); err != nil {
			return err
		}
		last = tx
		return build(tx)
	})
	if notices, ok := ctx.Value(noticesKey{}).(*Notices); ok && err == nil {
		notices.stored = append(notices.stored, last.Apps()...)
	}
	return err
}

// update makes one change. Each attempt at it starts from an empty result.
func (s state) update(ctx context.Context, build func(*dao.Tx, *api.Result) error) (api.Result, error) {
	var result api.Result
	err := s.transact(ctx, func(tx *dao.Tx) error {
		result = api.Result{IDs: []string{}}
		return build(tx, &result)
	})
	if err != nil {
		return api.Result{}, err
	}
	return result, nil
}

// errNothingToWrite ends a plan well, and drops its transaction.
var errNothingToWrite = errors.New("nothing to write")

// plan makes one change that depends on hosts' work and reports. A dry run builds it in the same way, and drops it.
func (s state) plan(ctx context.Context, dryRun bool, build func(*dao.Tx) (api.Outcome, error)) (api.Outcome, error) {
	var outcome api.Outcome
	err := s.transact(ctx, func(tx *dao.Tx) error {
		err := s.sync(ctx)
		if err == nil {
			outcome, err = build(tx)
		}
		if err == nil && dryRun {
			return errNothingToWrite
		}
		return err
	})
	if err != nil && !errors.Is(err, errNothingToWrite) {
		return api.Outcome{}, err
	}
	return outcome, nil
}

// await reports whether the cache came to satisfy done in time.
func (s state) await(ctx context.Context, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, awaitPatience)
	defer cancel()
	feed := s.store.Watch(dao.TopicHosts | dao.TopicApps | dao.TopicBacklogs)
	defer feed.Close()
	for s.store.Sync(ctx) == nil {
		if done() {
			return true
		}
		select {
		case <-feed.Wake():
			time.Sleep(awaitPause) // changes come in bursts
		case <-ctx.Done():
		}
	}
	return false
}

// now is fit to store: it survives JSON unchanged.
func now() time.Time { return time.Now().UTC().Round(0) }

// pick finds a thing by its ID, or by a name that only it has.
func pick[T any](what, wanted string, things []*T, identify func(*T) (id, name string)) (*T, error) {
	var named []*T
	var ids []string
	for _, thing := range things {
		id, name := identify(thing)
		if id == wanted {
			return thing, nil
		}
		if name == wanted {
			named, ids = append(named, thing), append(ids, id)
		}
	}
	switch len(named) {
	case 0:
		return nil, domain.Errorf(domain.NotFound, "%s %q not found", what, wanted)
	case 1:
		return named[0], nil
	default:
		return nil, domain.Errorf(domain.Conflict, "%d %ss are named %q; give one of their IDs: %s", len(named), what, wanted, strings.Join(ids, ", "))
	}
}

// set copies an optional value.
func set[T any](target, value *T) {
	if value != nil {
		*target = *value
	}
}
