package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/cli/internal/conf"
)

func settingsOf(cluster string) conf.Client {
	return conf.Client{Endpoints: []string{cluster + ":1"}, CA: []byte("-----BEGIN " + cluster), Token: cluster}
}

func savedSettings(t *testing.T, settings conf.Client) string {
	path := filepath.Join(t.TempDir(), conf.AdminFile)
	require.NoError(t, conf.Write(path, settings))
	return path
}

// locateBy is locate for a --config-file, which may be empty.
func locateBy(endpoint, file string, environment map[string]string, defaults []string) (*location, error) {
	settings, err := conf.Load(file, func(key string) (string, bool) { return environment[key], environment[key] != "" })
	if err != nil {
		return nil, err
	}
	return locate(endpoint, settings, file != "", defaults)
}

func TestSettingsComeFromTheFirstThatHasThem(t *testing.T) {
	file := savedSettings(t, settingsOf("file"))
	defaults := []string{filepath.Join(t.TempDir(), "absent"), savedSettings(t, settingsOf("default")), file}
	environment := map[string]string{conf.KeyEndpoint: "env:1"}

	found, err := locateBy("", "", nil, defaults)
	require.NoError(t, err)
	assert.Equal(t, settingsOf("default"), found.Client)

	found, err = locateBy("", "", environment, defaults)
	require.NoError(t, err)
	assert.Equal(t, []string{"env:1"}, found.Endpoints)
	assert.Equal(t, "default", found.Token)
	assert.Empty(t, found.warnings)

	found, err = locateBy("", file, environment, defaults)
	require.NoError(t, err)
	assert.Equal(t, settingsOf("file"), found.Client)

	found, err = locateBy("a:1, b:2", file, environment, defaults)
	require.NoError(t, err)
	assert.Equal(t, []string{"a:1", "b:2"}, found.Endpoints)
	assert.Equal(t, []string{"--endpoint", file}, found.sources)
}

func TestAFileWithoutTheKeysFallsThroughAndSaysSo(t *testing.T) {
	file := filepath.Join(t.TempDir(), "serviced")
	require.NoError(t, os.WriteFile(file, []byte("# SERVICED_ZK=\nSERVICED_MASTER=1\nSERVICED_ENDPOINT=old:4979\n"), 0o600))
	fallback := savedSettings(t, settingsOf("default"))

	found, err := locateBy("", file, nil, []string{fallback})
	require.NoError(t, err)
	assert.Equal(t, []string{"old:4979"}, found.Endpoints)
	assert.Equal(t, "default", found.Token)
	assert.Equal(t, []string{file + " lacks SERVICED_CA, SERVICED_TOKEN, so " + fallback + " is used"}, found.warnings)
}

func TestAnotherClustersTokenIsNotBorrowed(t *testing.T) {
	partial := settingsOf("other")
	partial.Token = ""
	_, err := locateBy("", savedSettings(t, partial), nil, []string{savedSettings(t, settingsOf("default"))})
	require.ErrorContains(t, err, "nothing sets SERVICED_TOKEN")
}

func TestMissingSettingsSayWhatToDo(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	_, err := locateBy("", "", nil, []string{absent})
	require.ErrorContains(t, err, absent+"\nStart one with 'serviced dev'")

	_, err = locateBy("", absent, nil, []string{savedSettings(t, settingsOf("default"))})
	require.ErrorIs(t, err, os.ErrNotExist, "a mistyped name must not lead to some other cluster")
}

func TestATokenInTheEnvironmentIsNotPassedOverInSilence(t *testing.T) {
	admin := savedSettings(t, settingsOf("admin"))
	found, err := locateBy("", admin, map[string]string{conf.KeyToken: "viewer"}, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"SERVICED_TOKEN in the environment is not used: this command has the rights of the token in " + admin}, found.warnings)

	found, err = locateBy("", "", map[string]string{conf.KeyToken: "viewer"}, []string{admin})
	require.NoError(t, err)
	assert.Equal(t, "viewer", found.Token)
	assert.Empty(t, found.warnings)
}
