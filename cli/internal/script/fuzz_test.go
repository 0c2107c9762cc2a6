package script_test

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"serviced/cli/internal/script"
	"serviced/domain/template"
)

func FuzzParse(f *testing.F) {
	f.Add([]byte(upgrade))
	f.Add([]byte("REQUIRE_SVC\nSVC_EXEC NO_COMMIT a echo `date` $(id) \"\\\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		parsed, _, err := script.Parse("up.txt", content)
		if err != nil {
			var faults template.Faults
			require.ErrorAs(t, err, &faults)
			for _, fault := range faults {
				require.Equal(t, "up.txt", fault.File)
				require.False(t, strings.ContainsFunc(fault.String(), unicode.IsControl), "%q", fault)
			}
			return
		}
		// A runner relies on these without looking.
		for _, step := range parsed.Steps {
			require.True(t, parsed.NeedsService)
			require.True(t, len(step.Paths) > 0 || step.Verb == script.Snapshot || step.Verb == script.Use, step.Text)
			require.Equal(t, step.Verb == script.Run || step.Verb == script.Exec, len(step.Args) > 0, step.Text)
			require.GreaterOrEqual(t, step.Timeout.Seconds(), 0.0)
		}
	})
}
