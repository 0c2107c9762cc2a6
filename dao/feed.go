package dao

import (
	"sync"

	"serviced/internal/await"
)

// Topics choose what a Feed hears of.
type Topics uint16

// The topics.
const (
	TopicPools        Topics = 1 << iota // their settings, and the cluster's epoch
	TopicSeats                           // masters, leaders, and the store's own connection
	TopicHosts                           // their records, work, reports and sessions
	TopicApps                            // their revisions and controls
	TopicBacklogs                        // what leaders say waits
	TopicCertificates                    // the operator's
	TopicData                            // snapshots, operations, stores, and what removed applications left
	TopicStocks                          // what hosts have on their disks
	TopicLibrary                         // templates and secrets
	TopicAccess                          // users, and what lets them and scripts in
	TopicJobs                            // their records, but not their schedules
	TopicSchedules                       // of jobs
)

// Changes names what changed.
type Changes struct {
	// Topics has each topic under which anything changed.
	Topics      Topics
	Hosts, Apps map[string]struct{}
	// Data names what changed under TopicData, and Stocks the hosts whose stocks did. Both may be nil.
	Data, Stocks map[string]struct{}
	// Jobs may be nil too.
	Jobs map[string]struct{}
}

func (c *Changes) under(topic Topics) *map[string]struct{} {
	switch topic {
	case TopicHosts:
		return &c.Hosts
	case TopicApps:
		return &c.Apps
	case TopicData:
		return &c.Data
	case TopicStocks:
		return &c.Stocks
	case TopicJobs:
		return &c.Jobs
	default:
		return nil
	}
}

func (c *Changes) add(topic Topics, id string) {
	if ids := c.under(topic); ids != nil {
		if *ids == nil {
			*ids = map[string]struct{}{}
		}
		(*ids)[id] = struct{}{}
	}
	c.Topics |= topic
}

// Feed gathers changes to the cache for one reader, however slow.
type Feed struct {
	feeds   *feeds
	topics  Topics
	wake    await.Signal
	pending Changes
}

type feeds struct {
	mu   sync.Mutex
	open map[*Feed]struct{}
	// ofHosts are kept by ID, so that one host's news wakes nobody who waits for another's.
	ofHosts map[string][]await.Signal
}

// Watch starts a feed, which must be closed.
func (s *Store) Watch(topics Topics) *Feed {
	feed := &Feed{feeds: &s.feeds, topics: topics, wake: await.NewSignal(), pending: noChanges()}
	s.feeds.mu.Lock()
	defer s.feeds.mu.Unlock()
	s.feeds.open[feed] = struct{}{}
	return feed
}

func noChanges() Changes { return Changes{Hosts: map[string]struct{}{}, Apps: map[string]struct{}{}} }

// Wake yields when there is something to look at.
func (f *Feed) Wake() <-chan struct{} { return f.wake }

// Take returns what changed since it was last called.
func (f *Feed) Take() Changes {
	f.feeds.mu.Lock()
	defer f.feeds.mu.Unlock()
	taken := f.pending
	f.pending = noChanges()
	return taken
}

// Close ends the feed.
func (f *Feed) Close() {
	f.feeds.mu.Lock()
	defer f.feeds.mu.Unlock()
	delete(f.feeds.open, f)
}

func (f *feeds) publish(topic Topics, id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if topic == TopicHosts {
		for _, wake := range f.ofHosts[id] {
			wake.Wake()
		}
	}
	for feed := range f.open {
		if feed.topics&topic == 0 {
			continue
		}
		feed.pending.add(topic, id)
		feed.wake.Wake()
	}
}
