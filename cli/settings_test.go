package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"

	"serviced/cli/internal/conf"
)

func TestEveryDaemonFlagHasASettingWithItsDefault(t *testing.T) {
	roles := map[string]conf.Role{"server": conf.ForMaster | conf.ForAgent, "agent": conf.ForAgent, "dev": conf.ForDev}
	var table []conf.Setting
	for _, section := range conf.Table() {
		table = append(table, section.Settings...)
	}
	for name, command := range allCommands(rootCommand()) {
		for _, flag := range command.Flags {
			described := flag.(cli.DocGenerationFlag)
			assert.Empty(t, described.GetEnvVars(), "%s %s would put the environment before the file", name, flag.Names())
			if roles[name] == 0 {
				continue
			}
			i := slices.IndexFunc(table, func(s conf.Setting) bool { return s.Flag == flag.Names()[0] && s.For&roles[name] != 0 })
			require.GreaterOrEqual(t, i, 0, "%s --%s has no setting", name, flag.Names()[0])
			if name == "server" && described.GetValue() != "" && table[i].Key != conf.KeyDataDir {
				assert.Equal(t, cmp.Or(strings.Trim(described.GetDefaultText(), `"`), described.GetValue()), table[i].Default, table[i].Key)
			}
		}
		for _, setting := range table {
			if setting.For&roles[name] != 0 && !slices.Contains([]string{"", "master"}, setting.Flag) {
				assert.True(t, hasFlag(command, setting.Flag), "%s lacks the flag of %s", name, setting.Key)
			}
		}
	}
}

// runWithSettings runs a command on a machine whose file has that content.
func runWithSettings(t *testing.T, content, line string) (code int, stdout, stderr string) {
	path := filepath.Join(t.TempDir(), "serviced")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	t.Setenv(conf.KeyFile, "")
	var out, errs strings.Builder
	code = Run(t.Context(), strings.Fields("serviced "+line), nil, &out, &errs, withSystemFile(path))
	return code, out.String(), strings.ReplaceAll(errs.String(), path, "FILE")
}

func TestConfigShowsNoSecret(t *testing.T) {
	t.Setenv("SERVICED_TOKEN", "secret")
	t.Setenv("SERVICED_ZK", "env:1")
	code, stdout, stderr := runWithSettings(t, `SERVICED_JOIN=secret
SERVICED_OPTS="--name a --join secret"
SERVICED_ELASTIC=https://me:secret@search
SERVICED_DOCKER_LOG_CONFIG=splunk-token=secret,tag=a
SERVICED_ZK=file:1
SERVICED_RPC_PORT=5000
SERVICED_FS_TYPE=$(id)
SERVICED_MUX_PROT=secret`, "config")
	require.Zero(t, code, stderr)
	lines := strings.Split(strings.TrimSpace(stdout), "\n")
	assert.Subset(t, lines, []string{"SERVICED_JOIN=(hidden)", "SERVICED_ZK=file:1", "SERVICED_RPC_PORT=5000", "SERVICED_LISTEN=:5000", "SERVICED_MASTER=1"})
	assert.True(t, slices.IsSorted(lines))
	assert.NotContains(t, stdout+stderr, "secret")
	assert.Regexp(t, "^warning: SERVICED_FS_TYPE at FILE:7 does nothing: .*\n"+
		"warning: SERVICED_MUX_PROT at FILE:8 is not a setting, and does nothing; did you mean SERVICED_MUX_PORT\\?\n"+
		"warning: with these settings alone a daemon would not start: --elastic: .*\n$", stderr)
}

func TestABadSettingIsNamedAndStartsNothing(t *testing.T) {
	for content, cause := range map[string]string{
		"SERVICED_MASTER=maybe":                   `SERVICED_MASTER at FILE:1: "maybe" is neither`,
		"SERVICED_ZK={{SERVICED_MASTER_IP}}:2181": "SERVICED_ZK at FILE:1: it still has the blank",
		"SERVICED_OUTBOUND_IP=$(hostname -i)":     "SERVICED_OUTBOUND_IP at FILE:1: commands in $(...) or backquotes are never run",
		"SERVICED_MUX_PORT=80":                    "(--mesh-port came from SERVICED_MUX_PORT at FILE:1.)",
		"SERVICED_SESSION_TIMEOUT=5":              `SERVICED_SESSION_TIMEOUT at FILE:1: "5" is no value for --session-timeout`,
		"SERVICED_DOCKER_DNS=dns":                 `"dns" is not an IP address`,
		"SERVICED_SNAPSHOT_TTL=-1":                "(--snapshot-ttl came from SERVICED_SNAPSHOT_TTL at FILE:1.)",
		"SERVICED_STORAGE_MIN_FREE=3":             "--min-free must be at least 1M",
		"SERVICED_KEY_FILE=/key.pem":              "--key-file needs --cert-file",
		"SERVICED_CERT_FILE=/dev/null":            "(--cert-file came from SERVICED_CERT_FILE at FILE:1.)",
		"SERVICED_OPTS=--agnt":                    "SERVICED_OPTS: unknown flag --agnt",
		"SERVICED_OPTS='--cpu-class 101'":         "(--cpu-class came from SERVICED_OPTS.)",
		"\nif true":                               "FILE:2: expected KEY=value",
	} {
		dir := filepath.Join(t.TempDir(), "data")
		code, _, stderr := runWithSettings(t, content, "server --listen 127.0.0.1:0 --data-dir "+dir)
		assert.NotZero(t, code, content)
		assert.Contains(t, stderr, cause)
		assert.NoDirExists(t, dir)
		_, _, stderr = runWithSettings(t, content, "config")
		assert.Contains(t, stderr, cause, "config finds it too")
	}
}
