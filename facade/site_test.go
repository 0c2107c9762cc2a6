package facade_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/scheduler"
	"serviced/scheduler/strategy"
)

// site is a cluster with a real leader and simulated agents. An instance behaves as its image is named:
// "crash" is in a crash loop, "slow" is not healthy until it is freed, and any other is healthy at once.
type site struct {
	*master
	hosts  []*host
	resign func()

	mu     sync.Mutex
	freed  bool
	output string
	nudges []chan struct{}
}

func newSite(t *testing.T, hosts int) *site {
	s := &site{master: newMaster(t)}
	for i := range hosts {
		h, nudge := s.addHost(fmt.Sprint("h", i)), make(chan struct{}, 1)
		s.hosts, s.nudges = append(s.hosts, h), append(s.nudges, nudge)
		s.background(func(ctx context.Context) { s.simulate(ctx, h, nudge) })
	}
	s.lead(s.master)
	return s
}

func (s *site) lead(m *master) {
	s.resign = s.background(func(ctx context.Context) {
		scheduler.Run(ctx, m.store, strategy.Builtin(), slog.New(slog.DiscardHandler), scheduler.WithAgents(s))
	})
}

func (s *site) simulate(ctx context.Context, h *host, nudge <-chan struct{}) {
	feed := s.store.Watch(dao.TopicHosts)
	defer feed.Close()
	for {
		reports := map[string]domain.InstanceReport{}
		if cached := s.store.Host(h.id); cached != nil {
			work, _, _ := cached.Work.Read()
			for _, a := range work.Assignments {
				reports[a.Key()] = s.behave(ctx, &a)
			}
		}
		if !reflect.DeepEqual(reports, h.report.Instances) {
			h.report.Instances = reports
			_ = h.session.Report(ctx, &h.report) // a test may have cut the host off
		}
		select {
		case <-feed.Wake():
		case <-nudge:
		case <-ctx.Done():
			return
		}
	}
}

func (s *site) behave(ctx context.Context, a *domain.Assignment) domain.InstanceReport {
	revision, _ := s.store.Revision(ctx, a.App, a.Revision)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case a.Order == domain.OrderStop:
		return domain.InstanceReport{State: domain.InstanceStopped}
	case a.Order == domain.OrderHold, revision == nil:
		return domain.InstanceReport{State: domain.InstanceReady}
	case a.Paused:
		return domain.InstanceReport{State: domain.InstancePaused}
	}
	switch image := revision.Tree.Service(a.Service).ImageID; {
	case image == "crash" && !s.freed:
		return domain.InstanceReport{State: domain.InstanceRestarting, Restarts: 3, LastExit: &domain.Exit{Code: 7}}
	case image == "slow" && !s.freed:
		return domain.InstanceReport{State: domain.InstanceStarted}
	default:
		return domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy}
	}
}

func (s *site) free() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.freed = true
	for _, nudge := range s.nudges {
		nudge <- struct{}{}
	}
}

// Logs gives the same output for every instance, a byte at a time.
func (s *site) Logs(context.Context, string, string, string, domain.LogOptions) (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var stream bytes.Buffer
	encoder := json.NewEncoder(&stream)
	for _, b := range []byte(s.output) {
		assert.NoError(s.t, encoder.Encode(domain.LogChunk{Data: []byte{b}}))
	}
	return io.NopCloser(&stream), encoder.Encode(domain.LogChunk{End: true})
}

// blog is a template of one application. Each service is the inside of a YAML flow mapping.
func blog(services ...string) string {
	return "Name: prod\nServices:\n  - Name: blog\n    Services:\n      - {" + strings.Join(services, "}\n      - {") + "}\n"
}

func web(image string, more ...string) string {
	return strings.Join(append([]string{"Name: web, Instances: {Default: 3}, RAMCommitment: 1G, ImageID: " + image}, more...), ", ")
}

func (m *master) outcome(outcome api.Outcome, err error) api.Outcome {
	m.t.Helper()
	require.NoError(m.t, err)
	return outcome
}

func (m *master) apply(text string) api.Outcome {
	m.t.Helper()
	return m.outcome(m.Apps.Apply(m.ctx, api.Apply{Template: document(text)}))
}

func (m *master) rollout(number int) api.Rollout {
	m.t.Helper()
	rollout, err := m.Apps.Rollout(m.ctx, m.id("blog"), number)
	require.NoError(m.t, err)
	return rollout
}

// ends waits until a revision has gone as far as it goes by itself.
func (m *master) ends(number int, state api.RolloutState) api.Rollout {
	m.t.Helper()
	eventually(m.t, func() bool { return m.rollout(number).State != api.RolloutRolling })
	rollout := m.rollout(number)
	require.Equal(m.t, state, rollout.State, rollout.Message)
	return rollout
}

func (m *master) reaches(name, state string) {
	m.t.Helper()
	eventually(m.t, func() bool { return m.status(name).CurrentState == state })
}

// history is each revision's number, cause and state, newest first.
func (m *master) history() (lines []string) {
	revisions, err := m.Apps.History(m.ctx, m.id("blog"))
	require.NoError(m.t, err)
	for _, r := range revisions {
		lines = append(lines, fmt.Sprintf("%d %s: %s", r.Number, r.Cause, r.State))
	}
	return lines
}

// dump is the data of every node below a path.
func (m *master) dump(path string) map[string]string {
	session, err := m.tree.Connect(m.ctx, coordinator.Identity{Name: "master", Password: m.cluster.Key.Password("master")})
	require.NoError(m.t, err)
	defer session.Close()
	nodes := map[string]string{}
	for paths := []string{path}; len(paths) > 0; paths = paths[1:] {
		node, err := session.Get(m.ctx, paths[0], nil)
		if err != nil {
			require.ErrorIs(m.t, err, coordinator.ErrNoNode)
			continue
		}
		nodes[paths[0]] = fmt.Sprintf("%d %s", node.Version, node.Data)
		if strings.HasPrefix(paths[0], "/serviced/alive/") {
			continue // what lies below is an agent's session, which is empty and not a master's to read
		}
		names, _ := session.Children(m.ctx, paths[0], nil)
		for _, name := range names {
			paths = append(paths, paths[0]+"/"+name)
		}
	}
	return nodes
}

// edits changes with every write that is made for a user.
func (m *master) edits() map[string]string { return m.dump("/serviced/meta/edits") }
