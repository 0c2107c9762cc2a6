package supervisor

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
)

// FuzzCommand holds our splitting of a command, for images with no shell, against that of a shell's interpreter.
func FuzzCommand(f *testing.F) {
	for _, seed := range []string{`serve --name "a \"b\" \c" 'd e'f\ g`, "exec a \\\n b # c", "A=1 b >c", "a $B ~ * && c", `a "" ''`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if result, _ := shellText(text, func(string) bool { return true }); result != text {
			_, before := plainCall(text)
			_, after := plainCall(result)
			require.NotNil(t, after, "%q", result)
			require.Len(t, after.Args, len(before.Args)+1, "%q", result)
		}
		words, err := splitWords(text)
		if err != nil || strings.Contains(text, "{") { // the library expands braces, as only bash does
			return
		}
		_, call := plainCall(text)
		want, err := expand.Fields(new(expand.Config), call.Args...)
		require.NoError(t, err)
		if len(want) > 1 && want[0] == "exec" {
			want = want[1:]
		}
		require.Equal(t, want, words)
	})
}

// FuzzStopSignal checks that an image's STOPSIGNAL is refused, or is one that the kernel can send.
func FuzzStopSignal(f *testing.F) {
	for _, seed := range []string{"", "sigquit", "15", "SIGRTMIN+3", "RTMAX-1", "RTMIN-34", "65"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if signal, err := parseSignal(name); err == nil {
			require.True(t, signal >= 1 && signal <= 64, "signal %d", signal)
		}
	})
}
