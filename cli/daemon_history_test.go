package cli

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"

	records "serviced/dao/history"
)

func parseHistoryFlags(t *testing.T, args ...string) (cfg records.Config, warnings string, err error) {
	set := flag.NewFlagSet("server", flag.ContinueOnError)
	for _, f := range historyFlags() {
		require.NoError(t, f.Apply(set))
	}
	require.NoError(t, set.Parse(args))
	var stderr strings.Builder
	cfg, err = historyOptions(cli.NewContext(&cli.App{ErrWriter: &stderr}, set, nil))
	return cfg, stderr.String(), err
}

func TestHistoryFlags(t *testing.T) {
	t.Parallel()
	const elastic = "--elastic=https://127.0.0.1:1"
	password, empty := filepath.Join(t.TempDir(), "password"), filepath.Join(t.TempDir(), "empty")
	require.NoError(t, os.WriteFile(password, []byte(" with spaces \n"), 0o600))
	require.NoError(t, os.WriteFile(empty, nil, 0o600))

	cfg, warnings, err := parseHistoryFlags(t, elastic, "--elastic-user=ci", "--elastic-password-file="+password, "--history-max-age=1.5d", "--history-buffer=2M")
	require.NoError(t, err)
	assert.Empty(t, warnings)
	assert.Equal(t, records.Config{
		MaxAge: 36 * time.Hour, MaxSize: records.DefaultMaxSize, MaxBuffered: 2 << 20,
		Elastic: records.Elastic{URL: "https://127.0.0.1:1", User: "ci", Password: " with spaces ", CA: []byte{}},
	}, cfg)

	_, warnings, err = parseHistoryFlags(t, "--elastic-user=ci")
	require.NoError(t, err)
	assert.Equal(t, "warning: --elastic-user does nothing without --elastic\n", warnings)

	for want, args := range map[string][]string{
		"--history-max-age must be":    {"--history-max-age=0"},
		"must be at least 16M":         {"--history-max-size=100"},
		"--history-buffer: ":           {"--history-buffer=lots"},
		"--elastic: give one URL":      {"--elastic=127.0.0.1:1"},
		"must be an absolute path":     {elastic, "--elastic-ca=ca.pem"},
		"is empty":                     {elastic, "--elastic-api-key-file=" + empty},
		"no such file":                 {elastic, "--elastic-api-key-file=" + empty + "-not"},
		"password are needed together": {elastic, "--elastic-user=ci"},
	} {
		_, _, err := parseHistoryFlags(t, args...)
		assert.ErrorContains(t, err, want)
	}
}
