package stacktest

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
)

func TestABrowsersBackupIsRestoredWhileChangesAreStreamed(t *testing.T) {
	t.Parallel()
	old, c := startCluster(t), startCluster(t)
	old.openTill()
	var archive bytes.Buffer
	require.NoError(t, old.client(old.admin().Token).BackupFile(t.Context(), "a long phrase & more", &archive))

	pages, topics, ended := c.client(c.admin().Token), make(chan []api.Topic, 1000), make(chan error, 1)
	go func() {
		ended <- pages.Changes(t.Context(), func(changes api.Changes) error { topics <- changes.Topics; return nil })
	}()
	c.await("the first event", func() bool { return len(topics) > 0 })
	assert.Len(t, <-topics, 6)

	c.ok("restore", c.save("backup.tgz.age", archive.String()), "--passphrase-file", c.save("phrase", "a long phrase & more\n"))
	c.awaitOutput("drawer", "has 42 and open-sesame")
	c.await("word of the application", func() bool { return len(topics) > 0 && slices.Contains(<-topics, api.TopicApps) })
	overview, err := pages.Overview(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1, overview.Apps)

	c.stop()
	assert.ErrorContains(t, <-ended, "the stream of changes was cut off")
}
