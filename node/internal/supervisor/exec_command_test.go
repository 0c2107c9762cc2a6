package supervisor

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestArgumentsStayWords(t *testing.T) {
	args := []string{"a  b", "$(echo x); '"}
	const given = "<a  b><$(echo x); '>"
	for text, want := range map[string]string{
		"printf '<%s>'":                      given,
		"printf '<%s>' # a comment\n\n":      given,
		"true && printf '<%s>' 2>/dev/null;": given,
		"printf '<%s>' <<END\ntext\nEND\n":   given,
		`printf '<%s>' "$@"; printf .`:       given + ".",
		`printf '<%s>' "${2}"`:               "<$(echo x); '>",
		`for w; do printf '<%s>' "$w"; done`: given,
		`f() { printf '<%s>' "$@"; }; f`:     given,
		`printf '<%s>' '$1'`:                 "<$1>" + given,
	} {
		words, err := errandWords(domain.Task{Script: text, Args: args}, shell)
		require.NoError(t, err, text)
		got, err := exec.CommandContext(t.Context(), words[0], words[1:]...).Output()
		require.NoError(t, err, text)
		assert.Equal(t, want, string(got), text)
	}
	for _, text := range []string{"if true; then date; fi", "A=1", "# nothing"} {
		_, err := errandWords(domain.Task{Script: text, Args: args}, shell)
		assert.ErrorContains(t, err, "takes no arguments", text)
	}
}
