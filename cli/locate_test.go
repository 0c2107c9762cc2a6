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

func noEnvironment(string) string { return "" }

func TestSettingsComeFromTheFirstThatHasThem(t *testing.T) {
	file := savedSettings(t, settingsOf("file"))
	defaults := []string{filepath.Join(t.TempDir(), "absent"), savedSettings(t, settingsOf("default")), file}
	environment := func(key string) string { return map[string]string{conf.KeyEndpoint: "env:1"}[key] }

	found, err := locate("", "", noEnvironment, defaults)
	require.NoError(t, err)
	assert.Equal(t, settingsOf("default"), found.Client)

	found, err = locate("", "", environment, defaults)
	require.NoError(t, err)
	assert.Equal(t, []string{"env:1"}, found.Endpoints)
	assert.Equal(t, "default", found.Token)
	assert.Empty(t, found.warning)

	found, err = locate("", file, environment, defaults)
	require.NoError(t, err)
	assert.Equal(t, settingsOf("file"), found.Client)

	found, err = locate("a:1, b:2", file, environment, defaults)
	require.NoError(t, err)
	assert.Equal(t, []string{"a:1", "b:2"}, found.Endpoints)
	assert.Equal(t, []string{"--endpoint", file}, found.sources)
}

func TestAFileWithoutTheKeysFallsThroughAndSaysSo(t *testing.T) {
	file := filepath.Join(t.TempDir(), "serviced")
	require.NoError(t, os.WriteFile(file, []byte("# SERVICED_ZK=\nSERVICED_MASTER=1\nSERVICED_ENDPOINT=old:4979\n"), 0o600))
	fallback := savedSettings(t, settingsOf("default"))

	found, err := locate("", file, noEnvironment, []string{fallback})
	require.NoError(t, err)
	assert.Equal(t, []string{"old:4979"}, found.Endpoints)
	assert.Equal(t, "default", found.Token)
	assert.Equal(t, file+" lacks SERVICED_CA, SERVICED_TOKEN, so "+fallback+" is used", found.warning)
}

func TestAnotherClustersTokenIsNotBorrowed(t *testing.T) {
	partial := settingsOf("other")
	partial.Token = ""
	_, err := locate("", savedSettings(t, partial), noEnvironment, []string{savedSettings(t, settingsOf("default"))})
	require.ErrorContains(t, err, "nothing sets SERVICED_TOKEN")
}

func TestMissingSettingsSayWhatToDo(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	_, err := locate("", "", noEnvironment, []string{absent})
	require.ErrorContains(t, err, absent+"\nStart one with 'serviced dev'")

	_, err = locate("", absent, noEnvironment, []string{savedSettings(t, settingsOf("default"))})
	require.ErrorIs(t, err, os.ErrNotExist, "a mistyped name must not lead to some other cluster")
}
