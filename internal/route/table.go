// Package route says where services are. Masters stream each host a Table, and the host turns it into
// a Wiring for each of its instances. It does no I/O.
package route

import (
	"maps"
	"net"
	"reflect"
	"slices"

	"serviced/domain"
)

// Table is all that one host may know of where things run. Nothing in it is changed once it is shared.
type Table struct {
	// Services are keyed by ID: all those of the Apps, and those that the host serves.
	Services map[string]*Service `json:",omitempty"`
	Outline
}

// Outline is the part of a Table that seldom changes. Its lists are sorted.
type Outline struct {
	// Apps are the applications of which the host has an assignment.
	Apps []string `json:",omitempty"`
	// Served are the services whose virtual hosts and public ports the host serves.
	Served []string `json:",omitempty"`
	// Members are the IDs of the cluster's hosts. A certificate made for any other is refused.
	Members []string `json:",omitempty"`
	// Certificates are given only if something that the host serves uses TLS.
	Certificates []domain.Certificate `json:",omitempty"`
	// API says that the host's pool lets its containers use the API. Masters check each request all the same.
	API bool `json:",omitempty"`
}

// Service is a service that runs something, with its instances.
type Service struct {
	ID, App, Path string
	// Job is set for a job's own. Its names and exports are for its own instances alone, and only those that export are listed.
	Job bool `json:",omitempty"`
	// Names are its name and aliases, in lower case, as far as they can be host names.
	Names []string `json:",omitempty"`
	// Public has only what is enabled.
	Public       []Publication `json:",omitempty"`
	DrainSeconds int
	// Backends are in order of Index, then ID.
	Backends []Backend `json:",omitempty"`
}

// Publication is how one export is reached from outside. It names the export by its endpoint's name.
type Publication struct {
	Endpoint string
	VHosts   []domain.VHost      `json:",omitempty"`
	Ports    []domain.PublicPort `json:",omitempty"`
}

// Backend is a running instance.
type Backend struct {
	HostID string
	// Key is the assignment's.
	Key   string
	Index int `json:",omitempty"`
	// Mesh is its host's gateway, and IP where that reaches it.
	Mesh     string `json:",omitempty"`
	IP       string
	Standing Standing
	Offers   []domain.Offer `json:",omitempty"`
}

// ID tells a backend from every other in the cluster.
func (b *Backend) ID() string { return b.HostID + "/" + b.Key }

// Offer is the TCP export with that endpoint's name.
func (b *Backend) Offer(endpoint string) (domain.Offer, bool) {
	i := slices.IndexFunc(b.Offers, func(o domain.Offer) bool { return o.Name == endpoint && !o.UDP })
	if i < 0 {
		return domain.Offer{}, false
	}
	return b.Offers[i], true
}

// OnLoopback reports whether the backend's host listens on loopback, as those of `serviced dev` do.
func (b *Backend) OnLoopback() bool {
	host, _, _ := net.SplitHostPort(b.Mesh)
	return net.ParseIP(host).IsLoopback()
}

// Standing says how fit a backend is for a new connection. Lower is better.
type Standing int

// The standings.
const (
	Healthy Standing = iota
	// Silent was healthy when its host last spoke. Public traffic goes to it only if nothing is Healthy.
	Silent
	// Unready has not passed its checks, fails one, or is paused. It gets no public traffic, and imports only as a last resort.
	Unready
	// Leaving was told to stop. It keeps the connections that it has, and gets no more.
	Leaving
)

// Update is one message of a master's stream. The first starts from an empty table.
type Update struct {
	// Services replace those of their IDs, and nil removes one.
	Services map[string]*Service `json:",omitempty"`
	// Outline is nil if it is unchanged.
	Outline *Outline `json:",omitempty"`
}

// Empty reports whether the update changes nothing.
func (u Update) Empty() bool { return len(u.Services) == 0 && u.Outline == nil }

// Diff is what turns t into next.
func (t *Table) Diff(next *Table) Update {
	update := Update{Services: map[string]*Service{}}
	for id, s := range next.Services {
		if old := t.Services[id]; old != s && !reflect.DeepEqual(old, s) {
			update.Services[id] = s
		}
	}
	for id := range t.Services {
		if next.Services[id] == nil {
			update.Services[id] = nil
		}
	}
	if !reflect.DeepEqual(t.Outline, next.Outline) {
		update.Outline = &next.Outline
	}
	return update
}

// With is a new table that has the update applied.
func (t *Table) With(update Update) *Table {
	next := &Table{Services: make(map[string]*Service, len(t.Services)), Outline: t.Outline}
	maps.Copy(next.Services, t.Services)
	for id, s := range update.Services {
		if next.Services[id] = s; s == nil {
			delete(next.Services, id)
		}
	}
	if update.Outline != nil {
		next.Outline = *update.Outline
	}
	return next
}

// Local is what a host knows at first hand of one of its running instances. It outranks the Table, which may be behind.
type Local struct {
	Key, App, Service string
	Index             int `json:",omitempty"`
	IP                string
	// Standing is never Silent.
	Standing Standing
	Offers   []domain.Offer `json:",omitempty"`
}
