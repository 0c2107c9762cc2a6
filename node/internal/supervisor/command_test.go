package supervisor

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyALoneProgramIsExecuted(t *testing.T) {
	isProgram := func(name string) bool { return name == "app" }
	for text, want := range map[string]string{
		`app -x "a && b"`:         `exec app -x "a && b"`,
		"app >log 2>&1\n":         "exec app >log 2>&1\n",
		"MODE=fast app":           "MODE=fast exec app",
		"# why\napp \\\n  -x":     "# why\nexec app \\\n  -x",
		"$HOME/bin/app $(nproc);": "exec $HOME/bin/app $(nproc);",
		"exec app":                "exec app",
	} {
		got, script := shellText(text, isProgram)
		assert.Equal(t, want, got)
		assert.False(t, script, text)
	}
	for _, text := range []string{"app && app", "app; app", "app | app", "app &", "! app", "while app; do :; done", "exit 3", "A=1", `app "open`} {
		got, script := shellText(text, isProgram)
		assert.Equal(t, text, got)
		assert.True(t, script, text)
	}
}

func TestSplitWords(t *testing.T) {
	for text, want := range map[string][]string{
		`/app  --name="a b" 'c $d' e\ f "" "g\"\h*"`: {"/app", "--name=a b", "c $d", "e f", "", `g"\h*`},
		"exec /app \\\n -x\n":                        {"/app", "-x"},
		"/app --listen [::]:80 http://x/?a=b":        {"/app", "--listen", "[::]:80", "http://x/?a=b"},
	} {
		words, err := splitWords(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, words)
	}
	for _, text := range []string{"a && b", "a > b", "a $B", `a "$B"`, "a `b`", "A=1 b", "a *.txt", "a ~/b", "a 'open", " "} {
		_, err := splitWords(text)
		assert.ErrorContains(t, err, "needs a shell", text)
	}
}

func TestParseSignal(t *testing.T) {
	for name, want := range map[string]syscall.Signal{"": syscall.SIGTERM, "SIGQUIT": syscall.SIGQUIT, "int": syscall.SIGINT, "9": 9, "SIGRTMIN+3": 37} {
		got, err := parseSignal(name)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := parseSignal("SIGNAL")
	assert.ErrorContains(t, err, "unknown")
}
