package dao

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/diskfile"
	"serviced/internal/usage"
)

const (
	// readPatience is how long a read waits for the coordinator before it makes do with the cache.
	readPatience = 1500 * time.Millisecond
	// linkPatience is how long a change waits for a connection: enough to ride out ZooKeeper's own election.
	linkPatience = 3 * time.Second
)

// Config is what a Store needs.
type Config struct {
	Backend coordinator.Backend
	Cluster Cluster
	// Self is recorded as a live master for as long as the store has a session.
	Self Master
	// Seen is the position last given to Remember, which is called at most once a second.
	Seen     Position
	Remember func(Position) error
	Log      *slog.Logger
	// Dir is where the master keeps its copy of the state, and what it last knew of the time. Without one it keeps neither.
	Dir string
}

// Store is a master's access to the cluster's state. It is safe for concurrent use.
// Its getters read the cache; Refresh or Sync first makes them current.
type Store struct {
	backend  coordinator.Backend
	cluster  Cluster
	grant    coordinator.Grant
	self     Master
	remember func(Position) error
	log      *slog.Logger

	cache            *cache
	catalog, runtime *coordinator.Mirror
	feeds            feeds
	revisions        revisions
	sent             *sentWork
	blobs            *blobCodec
	clients          storeClients
	loaded           atomic.Bool
	updates          atomic.Int64 // under way
	usage            usage.Book
	copier           *copier
	vitals           *vitals

	distrust await.Signal // the data must be verified again
	retry    await.Signal // verifying it may now succeed
	chores   await.Signal

	mu       sync.Mutex
	session  *gate // nil while there is trouble
	trouble  error
	lostAt   time.Time // when the trouble began
	changed  chan struct{}
	receipts []string // spent, and yet to be deleted
}

// NewStore makes a store, which does nothing until Run.
func NewStore(cfg Config) (*Store, error) {
	blobs, err := newBlobCodec(cfg.Cluster.Key)
	if err != nil {
		return nil, err
	}
	s := &Store{
		backend: cfg.Backend, cluster: cfg.Cluster, grant: masterGrant(cfg.Cluster.Key), self: cfg.Self, remember: cfg.Remember, log: cfg.Log,
		cache: newCache(cfg.Seen), feeds: feeds{open: map[*Feed]struct{}{}}, revisions: revisions{byName: map[string]*keptRevision{}}, blobs: blobs,
		sent:     newSentWork(),
		distrust: await.NewSignal(), retry: await.NewSignal(), chores: await.NewSignal(),
		trouble: errConnecting, changed: make(chan struct{}),
	}
	s.copier, s.vitals = newCopier(cfg.Dir, cfg.Backend), newVitals(cfg.Dir, cfg.Log)
	s.catalog, s.runtime = coordinator.NewMirror(s.copier.following(s.catalogDirs())...), coordinator.NewMirror(s.copier.following(s.runtimeDirs())...)
	return s, nil
}

// Cluster is the identity of the cluster.
func (s *Store) Cluster() Cluster { return s.cluster }

// Self is this master.
func (s *Store) Self() Master { return s.self }

// Coordinator names the backend.
func (s *Store) Coordinator() string { return s.backend.String() }

// CoordinatorExpiries says when each certificate on the way to the coordinator ends, by words that name it. Without TLS there are none.
func (s *Store) CoordinatorExpiries() map[string]time.Time {
	if secure, ok := s.backend.(interface{ Expiries() map[string]time.Time }); ok {
		return secure.Expiries()
	}
	return nil
}

// Usage is what hosts have told this master that they use. Unlike the rest, it never passes through the coordinator.
func (s *Store) Usage() *usage.Book { return &s.usage }

func (s *Store) where() string {
	if s.backend.String() == "embedded" {
		return "the embedded coordinator"
	}
	return "ZooKeeper at " + s.backend.String()
}

// Holding reports whether the coordinator has lost data, and an operator has yet to accept that.
func (s *Store) Holding() bool {
	_, _, trouble := s.state()
	return errors.Is(trouble, errEmpty) || errors.Is(trouble, errOlder)
}

// Connected reports whether the store has a verified connection.
func (s *Store) Connected() bool {
	session, _, _ := s.state()
	return session != nil
}

func (s *Store) state() (*gate, <-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.session, s.changed, s.trouble
}

// awaitSession waits briefly for a verified connection.
func (s *Store) awaitSession(ctx context.Context) (coordinator.Session, error) {
	var giveUp <-chan time.Time
	for {
		session, changed, _ := s.state()
		if session != nil && session.pass() == nil {
			return session, nil
		}
		if giveUp == nil {
			giveUp = time.After(linkPatience)
		}
		select {
		case <-changed:
			continue
		case <-giveUp:
		case <-ctx.Done():
		}
		return nil, coordinator.ErrUnavailable
	}
}

// Sync returns once the cache holds every change made before the call, through any master.
func (s *Store) Sync(ctx context.Context) error {
	err := s.catchUp(ctx, s.catalog, s.runtime)
	if err == nil {
		s.loaded.Store(true)
	}
	return s.explain(err)
}

// SyncCatalog is Sync for what users have stored. It does not wait for hosts' work and reports, which change far more.
func (s *Store) SyncCatalog(ctx context.Context) error {
	return s.explain(s.catchUp(ctx, s.catalog))
}

func (s *Store) catchUp(ctx context.Context, mirrors ...*coordinator.Mirror) error {
	for {
		session, err := s.awaitSession(ctx)
		if err != nil {
			return err
		}
		// A commit passes through the quorum, and its reply follows the news of all before it.
		err = session.Commit(ctx, coordinator.Check(clusterPath, coordinator.AnyVersion))
		for _, mirror := range mirrors {
			if err == nil {
				err = mirror.Settle(ctx)
			}
		}
		if !coordinator.Unanswered(err) {
			return err
		}
		if !await.Pause(ctx, retryPause) {
			return coordinator.ErrUnavailable // even a lost reply has changed nothing
		}
	}
}

// Refresh is Sync for readers, who would rather have the last known state than none. It then says why that is stale.
func (s *Store) Refresh(ctx context.Context) (stale string, err error) {
	if s.loaded.Load() && s.longAway() {
		return s.explain(coordinator.ErrUnavailable).Error(), nil
	}
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	if err = s.Sync(ctx); err != nil && s.loaded.Load() {
		return err.Error(), nil
	}
	return "", err
}

// longAway reports whether the trouble has outlasted an election, so that waiting would only slow every read of an outage.
func (s *Store) longAway() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.trouble != nil && time.Since(s.lostAt) >= linkPatience
}

// explain puts a coordinator's error in an operator's words.
func (s *Store) explain(err error) error {
	switch {
	case errors.Is(err, coordinator.ErrUncertain):
		return domain.Errorf(domain.Uncertain, "%s stopped answering, so the change may or may not have been made; look before you repeat it", s.where())
	case errors.Is(err, coordinator.ErrTooLarge):
		return domain.Errorf(domain.Invalid, "the change is too large for the coordinator to take in one step; split the application or the request")
	case diskfile.IsFull(err) && coordinator.Unanswered(err):
		return domain.Errorf(domain.Unavailable, "nothing was changed, as the disk of master %s is out of space; make room there", s.self.Name)
	case coordinator.Unanswered(err):
		_, _, trouble := s.state()
		if trouble == nil {
			trouble = errors.New("it is slow to answer; check its load and its disk")
		}
		return domain.Errorf(domain.Unavailable, "master %s cannot use %s: %v", s.self.Name, s.where(), trouble)
	default:
		return err
	}
}

// read gets and decodes a node that is not cached. It returns nil if there is none.
func read[T any](ctx context.Context, session coordinator.Session, path string) (*T, error) {
	node, err := session.Get(ctx, path, nil)
	if errors.Is(err, coordinator.ErrNoNode) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	record, err := decode[T](node.Data)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return record, nil
}

const retryPause = 20 * time.Millisecond
