package images

import (
	"encoding/json"
	"testing"

	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const inspected = `{"Id": "sha256:1", "Architecture": "amd64", "RootFS": {"Layers": ["sha256:a", "sha256:b"]}, "Config": {
	"User": "web", "WorkingDir": "/srv", "StopSignal": "SIGQUIT", "Env": ["A=1", "B=2"], "Entrypoint": ["run"], "Cmd": ["now"],
	"Volumes": {"/data": {}, "/cache": {}}, "Labels": {"b": "2", "a": "1"}}}`

// idOf lays each text over those before it.
func idOf(t *testing.T, texts ...string) string {
	var found image.InspectResponse
	for _, text := range texts {
		require.NoError(t, json.Unmarshal([]byte(text), &found))
	}
	return IDOf(&found)
}

func TestIDIsAsEarlierReleasesStoredIt(t *testing.T) {
	assert.Equal(t, "sha256:1830b515bba04d8bda647dd565477d5d6867dfe01d2c3677457fa248cc63866a", idOf(t, inspected))
}

func TestIDChangesWithWhatAContainerWouldNotice(t *testing.T) {
	seen := map[string]string{idOf(t, inspected): "no change"}
	for _, change := range []string{
		`{"Architecture": "arm64"}`,
		`{"RootFS": {"Layers": ["sha256:b", "sha256:a"]}}`,
		`{"Config": {"User": "root"}}`,
		`{"Config": {"User": "web/srv", "WorkingDir": ""}}`,
		`{"Config": {"WorkingDir": "/"}}`,
		`{"Config": {"StopSignal": "SIGINT"}}`,
		`{"Config": {"Env": ["A=1\n3 B=2"]}}`,
		`{"Config": {"Entrypoint": ["run", "now"], "Cmd": null}}`,
		`{"Config": {"Entrypoint": null}}`,
		`{"Config": {"Cmd": ["later"]}}`,
		`{"Config": {"Volumes": {"/more": {}}}}`,
		`{"Config": {"Labels": {"a": "2"}}}`,
	} {
		id := idOf(t, inspected, change)
		assert.Empty(t, seen[id], "%s gives the same ID", change)
		seen[id] = change
	}
}

func TestIDIgnoresHowAnEngineTellsOfAnImage(t *testing.T) {
	assert.Equal(t, idOf(t, inspected), idOf(t, inspected, `{"Id": "sha256:2", "RepoTags": ["web:1"], "Created": "2020-01-01T00:00:00Z", "Size": 7}`))
	const bare = `{"Architecture": "amd64"}`
	assert.Equal(t, idOf(t, bare), idOf(t, bare, `{"Config": {"Env": [], "Cmd": [], "Labels": {}, "Volumes": {}}}`))
	assert.Empty(t, idOf(t, `{"Id": "sha256:1"}`), "Docker's own ID must never become a pin")
}
