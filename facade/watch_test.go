package facade_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain/api"
)

// changeReader takes events only when asked, as a slow client does.
type changeReader struct {
	t    testing.TB
	next func() (api.Changes, bool)
}

func (m *master) readChanges(ctx context.Context) changeReader {
	next, stop := iter.Pull(m.Views.Changes(ctx))
	m.t.Cleanup(stop)
	first, _ := next()
	require.Equal(m.t, api.Changes{Topics: []api.Topic{api.TopicCluster, api.TopicHosts, api.TopicApps, api.TopicData, api.TopicJobs, api.TopicAccess}}, first)
	return changeReader{m.t, next}
}

func (r changeReader) until(topic api.Topic) api.Changes {
	for range 10 {
		changes, open := r.next()
		require.True(r.t, open)
		if slices.Contains(changes.Topics, topic) {
			return changes
		}
	}
	require.FailNow(r.t, "no event named "+string(topic))
	return api.Changes{}
}

func (r changeReader) ends() {
	for range 10 {
		if _, open := r.next(); !open {
			return
		}
	}
	assert.Fail(r.t, "the stream goes on")
}

func TestChangesReachEveryReaderAndGatherForASlowOne(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	other, _ := m.another("m2", dao.Position{})
	other.sync()
	leaving, leave := context.WithCancel(m.ctx)
	quick, slow := other.readChanges(leaving), other.readChanges(m.ctx)

	m.ok(m.Templates.Add(m.ctx, document(shop)))
	assert.NotContains(t, quick.until(api.TopicApps).Topics, api.TopicHosts)
	for i := range 5 {
		m.addHost(fmt.Sprint("h", i))
	}
	quick.until(api.TopicHosts)
	gathered, _ := slow.next()
	assert.Subset(t, gathered.Topics, []api.Topic{api.TopicApps, api.TopicHosts})

	leave()
	quick.ends()
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "edge"}))
	slow.until(api.TopicCluster)
	other.Views.Close()
	slow.ends()
}

func TestChangesSayWhenTheMasterIsCutOff(t *testing.T) {
	t.Parallel()
	other, cutOff := newMaster(t).another("m2", dao.Position{})
	other.sync()
	reader := other.readChanges(t.Context())
	cutOff()
	for range 10 {
		if changes, _ := reader.next(); changes.Stale != "" {
			assert.Contains(t, changes.Stale, "master m2 cannot use")
			return
		}
	}
	assert.Fail(t, "no event was marked as stale")
}
