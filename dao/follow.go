package dao

import (
	"context"
	"errors"
	"net/url"

	"serviced/coordinator"
)

// catalogDirs hold what users ask for. They are mirrored apart from the runtime's
// dirs, so that a change need not wait for the news from a thousand hosts.
func (s *Store) catalogDirs() []coordinator.Dir {
	return []coordinator.Dir{
		{Path: metaDir, Apply: s.applyMeta},
		{Path: appsDir, Apply: s.applyApp},
		{Path: jobsDir, Apply: s.applyJob},
		followTable(s, schedulesDir, s.cache.schedules, TopicSchedules),
		followTable(s, poolsDir, s.cache.pools, TopicPools),
		followTable(s, hostsDir, s.cache.hosts, TopicHosts),
		followTable(s, templatesDir, s.cache.templates, TopicLibrary),
		followTable(s, secretsDir, s.cache.secrets, TopicLibrary),
		followTable(s, certificatesDir, s.cache.certificates, TopicCertificates),
		followTable(s, usersDir, s.cache.users, TopicAccess),
		followTable(s, ticketsDir, s.cache.tickets, TopicAccess),
		followTable(s, remainsDir, s.cache.remains, TopicData),
		followTable(s, snapshotsDir, s.cache.catalogs, TopicData),
		followTable(s, operationsDir, s.cache.agendas, TopicData),
		followTable(s, storesDir, s.cache.stores, TopicData),
		followTable(s, mastersDir, s.cache.masters, TopicSeats),
		followTable(s, leadersDir, s.cache.seats, TopicSeats),
		{Path: liveMastersDir, Apply: s.applyPresence},
	}
}

func (s *Store) runtimeDirs() []coordinator.Dir {
	return []coordinator.Dir{
		{Path: aliveDir, Lists: true, Apply: s.applyHostPresence},
		followTable(s, reportsDir, s.cache.reports, TopicHosts),
		followTable(s, stocksDir, s.cache.stocks, TopicStocks),
		followTable(s, backlogsDir, s.cache.backlogs, TopicBacklogs),
		follow(s, workDir, TopicHosts, func(id string, e *coordinator.Entry) {
			put(s.cache.work, id, s.sent.receive(id, e), e != nil)
		}),
	}
}

func put[V any](m map[string]V, key string, value V, present bool) {
	if present {
		m[key] = value
	} else {
		delete(m, key)
	}
}

// change alters the cache and tells the feeds.
func (s *Store) change(topic Topics, id string, alter func()) {
	s.cache.mu.Lock()
	alter()
	s.cache.mu.Unlock()
	s.feeds.publish(topic, id)
}

func (c *cache) noteFault(path string, err error) {
	delete(c.faults, path)
	if err != nil {
		c.faults[path] = err.Error()
	}
}

func follow(s *Store, dir string, topic Topics, alter func(id string, e *coordinator.Entry)) coordinator.Dir {
	return coordinator.Dir{Path: dir, Apply: func(_ context.Context, _ coordinator.Session, name string, e *coordinator.Entry) error {
		s.change(topic, name, func() { alter(name, e) })
		return nil
	}}
}

// followTable keeps the last good value of a record that cannot be read, so that one bad node blocks nothing else.
func followTable[T any](s *Store, dir string, records table[T], topic Topics) coordinator.Dir {
	return coordinator.Dir{Path: dir, Apply: func(_ context.Context, _ coordinator.Session, name string, e *coordinator.Entry) error {
		var stored versioned[T]
		id, fault := url.PathUnescape(name)
		if e != nil && fault == nil {
			stored.version = e.Version
			stored.record, fault = decode[T](e.Data)
		}
		s.change(topic, id, func() {
			s.cache.noteFault(dir+"/"+name, fault)
			switch {
			case fault == nil:
				put(records, id, stored, e != nil)
			case dir == reportsDir:
				// Masters never write a report, but plans check its version: an old one would refuse them all.
				records[id] = versioned[T]{record: records[id].record, version: stored.version}
			}
			switch dir {
			case stocksDir:
				s.cache.noteImages(id)
			case reportsDir:
				s.cache.noteReport(id)
			}
		})
		return nil
	}}
}

func (s *Store) applyMeta(_ context.Context, _ coordinator.Session, name string, e *coordinator.Entry) error {
	if e == nil {
		s.distrust.Wake()
		return nil
	}
	switch child(metaDir, name) {
	case editsPath:
		s.change(0, "", func() { s.cache.position.Edits = e.Version })
	case plansPath:
		s.change(0, "", func() { s.cache.position.Plans = e.Version })
	case credentialsPath:
		s.applyCredentials(e)
	case clusterPath:
		record, err := decode[clusterRecord](e.Data)
		if err != nil || record.Older {
			s.distrust.Wake()
			return nil //nolint:nilerr // the next session's check reports it
		}
		s.change(TopicPools, "", func() { s.cache.enterEpoch(record.Epoch) })
	}
	s.chores.Wake()
	return nil
}

func (s *Store) applyApp(ctx context.Context, session coordinator.Session, id string, e *coordinator.Entry) error {
	var app *App
	var fault error
	if e != nil {
		app, fault = s.loadApp(ctx, session, id, e.Node)
		if coordinator.Unanswered(fault) || ctx.Err() != nil {
			return errors.Join(fault, ctx.Err())
		}
	}
	s.change(TopicApps, id, func() {
		s.cache.noteFault(appsDir+"/"+id, fault)
		s.cache.setApp(id, app)
	})
	return nil
}

func (s *Store) loadApp(ctx context.Context, session coordinator.Session, id string, node coordinator.Node) (*App, error) {
	record, err := decode[appRecord](node.Data)
	if err != nil {
		return nil, err
	}
	revision, err := s.revision(ctx, session, id, record.Revision)
	if err != nil {
		return nil, err
	}
	app := &App{ID: id, Revision: revision, Controls: record.Controls, Data: record.Data, version: node.Version, annex: record.Annex}
	if record.Annex == "" {
		if app.History, err = s.openHistory(record, revision); err != nil {
			return nil, err
		}
		return app, nil
	}
	annex, err := loadBlob[annexRecord](ctx, s.blobs, session, record.Annex)
	if err != nil {
		return nil, err
	}
	app.Controls, app.History = annex.Controls, annex.History
	return app, nil
}
