package chronicle

import (
	"fmt"
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
)

// world is the cluster as last seen. It does no I/O and reads no clock: it is told what changed, and says what happened.
type world struct {
	masters map[string]*dao.Master
	pools   map[string]*dao.Pool
	hosts   map[string]*host
	apps    map[string]*app
	appOf   map[string]*app // by service ID, which may be that of an active job
	jobs    map[string]*dao.Job
	notes   map[string]string // each schedule's, by its ID

	// These remember across the gap between one thing's end and its successor's start.
	lastLeaders map[string]string         // a master's ID, by pool
	lastHosts   map[string]map[int]string // a host's ID, by service and index
	lastHolders map[string]string         // a host's ID, by virtual IP
}

// change holds all masters, pools and schedules, but only the hosts, applications and jobs that changed. A nil one was removed.
type change struct {
	masters   map[string]*dao.Master
	pools     map[string]*dao.Pool
	hosts     map[string]*host
	apps      map[string]*app
	jobs      map[string]*dao.Job
	schedules []*dao.Schedule
}

type app struct {
	*dao.App
	agenda *dao.Agenda
}

type host struct {
	domain.Host
	report      *domain.Report
	alive, gone bool
	runs        map[runKey]*run
	evicted     []domain.Eviction
}

// run is an assignment, and what became of it.
type run struct {
	*domain.Assignment
	domain.InstanceReport
	// tree is the last that had its service, which may be removed before its instances have stopped.
	tree *template.Tree
}

// runKey is an assignment's Key, which takes no memory of its own.
type runKey struct {
	service string
	index   int
	serial  int64
}

func (r *run) key() runKey { return runKey{r.Service, r.Index, r.Serial} }

func newWorld() *world {
	return &world{
		hosts: map[string]*host{}, apps: map[string]*app{}, appOf: map[string]*app{}, jobs: map[string]*dao.Job{},
		lastLeaders: map[string]string{}, lastHosts: map[string]map[int]string{}, lastHolders: map[string]string{},
	}
}

// apply takes a change in, and returns its events, causes before their effects. Only a job's have an ID and a time yet.
func (w *world) apply(c change) []domain.Record {
	mastersBefore, poolsBefore := w.masters, w.pools
	w.masters, w.pools = c.masters, c.pools
	ofApps := slices.Concat(w.applyApps(c.apps), w.applySchedules(c.schedules), w.applyJobs(c.jobs))
	ofHosts, ofInstances, ofAddresses := w.applyHosts(c.hosts)
	return slices.Concat(masterEvents(mastersBefore, c.masters), w.leaderEvents(poolsBefore), ofHosts, ofApps, ofInstances, ofAddresses, w.backlogEvents(poolsBefore))
}

func (w *world) applyApps(changed map[string]*app) (events []domain.Record) {
	for _, id := range sortedKeys(changed) {
		before, after := w.apps[id], changed[id]
		events = append(events, appEvents(before, after)...)
		if before != nil {
			delete(w.apps, id)
			for _, service := range before.Services {
				delete(w.appOf, service.ID)
				hosts := w.lastHosts[service.ID]
				if maps.DeleteFunc(hosts, func(index int, _ string) bool { return !after.wants(service.ID, index) }); len(hosts) == 0 {
					delete(w.lastHosts, service.ID)
				}
			}
		}
		if after != nil {
			w.apps[id] = after
			for _, service := range after.Services {
				w.appOf[service.ID] = after
			}
		}
	}
	return events
}

// wants reports whether an instance should run, and could move. None of a service that runs on every host can.
func (a *app) wants(serviceID string, index int) bool {
	return a != nil && a.Tree.Service(serviceID) != nil && a.Controls[serviceID].Has(a.Tree.Service(serviceID), index)
}

func (w *world) applyHosts(changed map[string]*host) (ofHosts, ofInstances, ofAddresses []domain.Record) {
	before := make(map[string]*host, len(changed))
	for id, after := range changed {
		before[id] = w.hosts[id]
		if delete(w.hosts, id); after != nil {
			w.hosts[id] = after
		}
	}
	var facts []fact
	for _, id := range sortedKeys(changed) {
		ofHosts = append(ofHosts, hostEvents(before[id], changed[id])...)
		if changed[id] != nil {
			facts = append(facts, w.instanceFacts(before[id], changed[id])...)
			ofAddresses = append(ofAddresses, w.addressEvents(before[id], changed[id])...)
		}
	}
	w.forgetRemovedAddresses()
	return sumUpHosts(ofHosts), sumUpInstances(slices.DeleteFunc(facts, w.routine)), ofAddresses
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// event is about what the record given is about.
func event(about domain.Record, level domain.Level, eventType, format string, args ...any) domain.Record {
	about.Kind, about.Level, about.Type, about.Message = domain.RecordEvent, level, eventType, fmt.Sprintf(format, args...)
	return about
}

// because is the end of a sentence that may have a cause.
func because(cause string) string {
	if cause == "" {
		return ""
	}
	return ": " + cause
}
