package conf

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func loaded(t *testing.T, content string, environment map[string]string) *Settings {
	t.Helper()
	settings, err := Load(saved(t, content), func(key string) (string, bool) {
		value, set := environment[key]
		return value, set
	})
	require.NoError(t, err)
	return settings
}

func TestValuesAreReadAsAShellWouldButNothingIsRun(t *testing.T) {
	read := func(written string) (string, error) {
		return loaded(t, "A=first\nBAD=$(id)\nSERVICED_NAME="+written, map[string]string{"A": "outer", "B": "b b"}).Get("SERVICED_NAME")
	}
	for written, want := range map[string]string{
		`a, b  # remark`: "a, b", `"a # b" `: "a # b", `'$A'"$A"$A`: "$Afirstfirst", `${B}c`: "b bc", `" a "`: " a ",
		`\$A\ `: `$A\`, `"\$\"\n"`: `$"\n`, `5$`: "5$", "'$(id)'": "$(id)", "# `id`": "",
	} {
		got, err := read(written)
		assert.NoError(t, err, written)
		assert.Equal(t, want, got, written)
	}
	for written, cause := range map[string]string{
		"$(id)": "never run", "\"`id`\"": "never run", "$BAD": "$BAD has no value; see", "$C": "$C is set neither", "${A:-x}": "in no other way",
		`"a`: "not closed", "{{SERVICED_MASTER_IP}}:1": "still has the blank",
	} {
		_, err := read(written)
		assert.Regexp(t, `^SERVICED_NAME at .*admin.conf:3: .*`+regexp.QuoteMeta(cause), err, written)
	}
	_, err := loaded(t, "A=aaaa\n"+strings.Repeat("A=$A$A\n", 64)+"SERVICED_NAME=$A", nil).Get("SERVICED_NAME")
	assert.ErrorContains(t, err, "has no value")
}

func TestTheFileWinsAndTheOriginalsNamesAreTranslated(t *testing.T) {
	settings := loaded(t, `
SERVICED_MASTER=No
SERVICED_NAME=
SERVICED_RPC_PORT=5000
SERVICED_UI_PORT=:8443
SERVICED_MESH_PORT=1
SERVICED_MUX_PORT=2
SERVICED_ZK=file:1
SERVICED_ZK_SESSION_TIMEOUT=15
SERVICED_LOGSTASH_MAX_DAYS=14
SERVICED_LOGSTASH_MAX_SIZE=10
SERVICED_LOG_LEVEL=2
SERVICED_SNAPSHOT_TTL=0
`, map[string]string{"SERVICED_ZK": "env:1", "SERVICED_NAME": "n", "SERVICED_LISTEN": ":1", "SERVICED_ELASTIC": ""})
	values, overridden := map[string]string{}, []string{}
	for _, choice := range settings.Choices() {
		require.NoError(t, choice.Fault)
		values[choice.Flag], overridden = choice.Value, append(overridden, choice.Overrides...)
	}
	assert.Equal(t, map[string]string{
		"master": "false", "name": "n", "listen": ":5000", "https-port": "8443", "mesh-port": "1", "zk": "file:1", "session-timeout": "15s",
		"history-max-age": "14d", "history-max-size": "10G", "log-level": "debug", "elastic": "", "snapshot-ttl": "0h",
	}, values)
	assert.Equal(t, []string{"SERVICED_LISTEN in the environment", "SERVICED_MUX_PORT at " + settings.Path + ":7"}, overridden)
}

func TestTheSampleGivesTheDefaultsOnceUncommented(t *testing.T) {
	settings := loaded(t, strings.ReplaceAll(string(sample()), "\n#SERVICED_", "\nSERVICED_"), nil)
	assert.Empty(t, settings.Idle(nil))
	assert.NotEmpty(t, settings.Choices())
	for setting := range all() {
		_, err := settings.Get(setting.Key)
		assert.NoError(t, err)
	}
}
