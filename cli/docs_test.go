package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"
)

func TestEveryClientCommandIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/cli.md")
	require.NoError(t, err)
	terminals, _ := os.ReadFile("../docs/terminals.md") // without it, its commands are reported as lacking
	text := strings.ReplaceAll(string(page)+string(terminals), `\|`, "|")
	daemons := allCommands(&cli.Command{Subcommands: daemonCommands()})
	for name, command := range allCommands(rootCommand()) {
		if daemons[name] != nil {
			continue
		}
		row := "| `" + strings.TrimSpace(name+" "+command.ArgsUsage) + "` |"
		assert.Contains(t, text, row)
		for _, flag := range command.Flags {
			assert.Contains(t, text, dashed(flag.Names()[0]), name)
		}
	}
}
