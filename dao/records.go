package dao

import (
	"cmp"
	"slices"
	"time"

	"serviced/domain"
	"serviced/domain/template"
	"serviced/internal/format"
)

// What the Store returns is shared with its cache, and must not be changed.

// Pool is a pool with its leader and what waits in it.
type Pool struct {
	domain.Pool
	Leader  string // a master's ID; empty during an election
	Backlog *domain.Backlog
	version int32
}

// Master is one of the cluster's masters.
type Master struct {
	ID      string
	Name    string
	Address string
	Version string
	// Strategies names those that it knows.
	Strategies []string `json:",omitempty"`
	// SnapshotTTL is what it was told to give applications that set none. It is empty if it was told nothing.
	SnapshotTTL string `json:",omitempty"`
	Up          bool   `json:"-"`
	// RenewedAt is the last renewal that this store has seen, by that master's clock.
	RenewedAt time.Time `json:"-"`
}

// Host is a host with what it should run and what it says of itself.
type Host struct {
	domain.Host
	Report *domain.Report
	Work   *Work
	// Alive is whether its agent has a session.
	Alive bool

	version, reportVersion int32
	presences              []string
}

// Gone reports whether an operator has declared the host gone since it last reported.
func (h *Host) Gone() bool { return !h.Alive && h.GoneAt != nil && *h.GoneAt == h.reportVersion }

// DeclaredGone is the host's record with that declaration.
func (h *Host) DeclaredGone() domain.Host {
	record := h.Host
	record.GoneAt = &h.reportVersion
	return record
}

// Work is one stored version of a host's work. It is decoded only if read: a leader knows what it wrote.
type Work struct {
	Version int32
	created int64
	decoded func() (*workRecord, error)
}

// Read returns the work and its stamp.
func (w *Work) Read() (*domain.Work, Stamp, error) {
	record, err := w.decoded()
	if err != nil {
		return &domain.Work{}, Stamp{}, err
	}
	return &record.Work, record.Stamp, nil
}

// SameNode reports whether both are versions of one node, and not of a host that was removed and joined again.
func (w *Work) SameNode(other *Work) bool { return w.created == other.created }

// Stamp is what a host learns of the cluster along with its work.
type Stamp struct {
	// Epoch changes when an operator accepts a coordinator that has lost data.
	Epoch int64
	// Masters holds their addresses, joined by commas.
	Masters string
}

type workRecord struct {
	Stamp
	domain.Work
}

// App is an application: its current revision, and what operators have asked of its services.
type App struct {
	ID string
	*Revision
	Controls map[string]domain.Control
	// Data is in the same record, so that a rollback changes services and volumes in one write.
	Data domain.Data
	// History is never empty. Its numbers are consecutive, and the last is the current revision's.
	History []Entry

	version  int32
	unstored bool
	annex    string // as in the record that it was read from
}

type appRecord struct {
	Revision string
	Controls map[string]domain.Control `json:",omitempty"`
	Data     domain.Data               `json:",omitzero"`
	History  []byte                    `json:",omitempty"`
	// Annex names the blob that has the controls and the history instead, if they would make the record too large.
	Annex string `json:",omitempty"`
}

// annexRecord is the part of an application's record that grows with its services.
type annexRecord struct {
	Controls map[string]domain.Control
	History  []Entry
}

// Revision is one immutable state of an application's services.
type Revision struct {
	Name string
	Tree *template.Tree
	// Services are in tree order: each service, then its children by name.
	Services []*domain.Service
	subtrees map[string][]*domain.Service
	draft    *blob // set while it is not stored
}

type revisionRecord struct {
	Services []domain.Service
}

func newRevision(name string, services []domain.Service) *Revision {
	revision := &Revision{
		Name: name, Tree: template.NewTree(services),
		Services: make([]*domain.Service, 0, len(services)), subtrees: make(map[string][]*domain.Service, len(services)),
	}
	children := map[string][]*domain.Service{}
	for i := range services {
		s := revision.Tree.Service(services[i].ID)
		children[s.ParentServiceID] = append(children[s.ParentServiceID], s)
	}
	var visit func(parentID string)
	visit = func(parentID string) {
		slices.SortFunc(children[parentID], func(a, b *domain.Service) int { return cmp.Compare(a.Name, b.Name) })
		for _, s := range children[parentID] {
			start := len(revision.Services)
			revision.Services = append(revision.Services, s)
			visit(s.ID)
			revision.subtrees[s.ID] = slices.Clip(revision.Services[start:])
		}
	}
	visit("")
	return revision
}

// Root is the service at the top.
func (r *Revision) Root() *domain.Service { return r.Services[0] }

// Subtree is a service and all below it, in tree order.
func (r *Revision) Subtree(id string) []*domain.Service { return r.subtrees[id] }

// CopyServices copies the services, but not their maps and slices.
func (r *Revision) CopyServices() []domain.Service {
	services := make([]domain.Service, len(r.Services))
	for i, service := range r.Services {
		services[i] = *service
	}
	return services
}

// Template is a stored template, less its services.
type Template struct {
	ID          string
	Name        string
	Version     string
	Description string
	Blob        string
}

// JoinToken is what a token allows.
type JoinToken struct {
	PoolID  string
	Master  bool `json:",omitempty"`
	Expires time.Time
	// HostID is set in a key file's, which works only while that host's KeyHash is still Replaces.
	HostID   string `json:",omitempty"`
	Replaces string `json:",omitempty"`
	// By is who made it.
	By        string `json:",omitempty"`
	CreatedAt time.Time
}

type seatRecord struct {
	Master string
}

// recordFormat is the format of every node.
const recordFormat format.Version = 1

func encode(record any) []byte { return recordFormat.Encode(record) }

func decode[T any](data []byte) (*T, error) {
	record := new(T)
	if err := recordFormat.Decode(data, record); err != nil {
		return nil, err
	}
	return record, nil
}
