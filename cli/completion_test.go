package cli

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

func TestWhatFitsInABlank(t *testing.T) {
	for typed, want := range map[string]struct{ offer, kinds, lead string }{
		"":                               {offer: "apply"},
		"help service ":                  {offer: "logs"},
		"--endpoint a:1 service ":        {offer: "logs"},
		"apply f --dr":                   {offer: "--dry-run"},
		"apply f -":                      {offer: "--config-file"},
		"apply f --pool ":                {kinds: "POOL"},
		"apply f --pool=d":               {kinds: "POOL", lead: "--pool="},
		"apply f --pool p ":              {},
		"service logs --follow ":         {kinds: "SERVICE N"},
		"host remove a b ":               {kinds: "HOST"},
		"template deploy t ":             {kinds: "POOL"},
		"service attach web ls --config": {kinds: "ARG"},
		"--config-file ":                 {kinds: "FILE"},
	} {
		b := findBlank(rootCommand(), strings.Split(typed, " "))
		var words []string
		for _, o := range b.offers {
			words = append(words, o.word)
		}
		if want.offer == "" {
			assert.Empty(t, words, typed)
		} else {
			assert.Contains(t, words, want.offer, typed)
		}
		assert.NotContains(t, words, "__complete")
		assert.Equal(t, want.kinds, strings.Join(b.kinds, " "), typed)
		assert.Equal(t, want.lead, b.lead, typed)
	}
}

func TestCompletionIsSilentWithoutACluster(t *testing.T) {
	got := runCommand(t, rootCommand(), "__complete", "--", "--config-file", t.TempDir()+"/none", "service", "stop", "")
	assert.Equal(t, outcome{}, got)
	assert.Equal(t, outcome{stdout: offerFiles + "\n"}, runCommand(t, rootCommand(), "__complete", "--", "apply", ""))
}

func TestCompletionKnowsThreeShells(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish"} {
		assert.Contains(t, runCommand(t, rootCommand(), "completion", shell).stdout, "__complete", shell)
	}
	for _, wrong := range []string{"csh", "bash/../serviced.zsh"} {
		got := runCommand(t, rootCommand(), "completion", wrong)
		assert.Equal(t, exitUsage, got.code)
		assert.Contains(t, got.stderr, "bash, zsh or fish")
	}
}

func TestManPageShowsEveryCommandAndFlagAsItIsTyped(t *testing.T) {
	groff, err := testbed.Program("groff", "groff-base")
	testbed.Require(t, err)
	var page, warnings strings.Builder
	cmd := exec.Command(groff, "-man", "-Kutf8", "-Tutf8", "-ww", "-P-cbou", "-rLL=2000n")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(runCommand(t, rootCommand(), "man-page").stdout), &page, &warnings
	require.NoError(t, cmd.Run(), &warnings)
	assert.Empty(t, warnings.String())
	for _, line := range commandLines(rootCommand())[1:] {
		assert.Contains(t, page.String(), line.synopsis())
		for _, flag := range line.command().VisibleFlags() {
			names, _ := describeFlag(flag)
			assert.Contains(t, page.String(), names)
		}
	}
}

func TestTextIsNeverARoffRequest(t *testing.T) {
	assert.Equal(t, "\\&.a\n\\&.b\n.PP\n\\&.c\n\\(aqd \\efB", roff(".a\n.b\n\n.c\n'd \\fB"))
}
