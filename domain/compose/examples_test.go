package compose_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/compose"
	"serviced/domain/template"
)

const examplesDir = "../../examples"

// readAny reads a file as apply does.
func readAny(path string) (*domain.Template, []string, error) {
	if compose.Is(path) {
		return compose.Read(path)
	}
	return template.Compile(path, nil)
}

// deploy gives services the IDs prefix1, prefix2 and so on.
func deploy(t *testing.T, from *domain.Template, prefix string) []domain.Service {
	t.Helper()
	last := 0
	apps, err := template.Instantiate(from, template.Deployment{ID: "prod", PoolID: "default", NewID: func() string {
		last++
		return prefix + strconv.Itoa(last)
	}})
	require.NoError(t, err)
	return apps[0]
}

func wide(order binary.AppendByteOrder, text string) (content []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		content = order.AppendUint16(content, unit)
	}
	return content
}

func utf16LE(text string) []byte { return wide(binary.LittleEndian, "\ufeff"+text) }

// resaving is a way in which a file comes back from an editor. With a cause, some formats must refuse it.
type resaving struct {
	save                        func(string) string
	jsonCause, yamlCause, cause string // the last is Compose's
}

func replacing(from, to string) func(string) string {
	return func(text string) string { return strings.ReplaceAll(text, from, to) }
}

func resavings() map[string]resaving {
	crlf, indent := replacing("\n", "\r\n"), regexp.MustCompile(`(?m)^ +`)
	key := regexp.MustCompile(`(?i)\b(name|services|image|imageid|instances|command|healthchecks|update|replicas)"?:`)
	indenting := func(unit string) func(string) string {
		return func(text string) string {
			return indent.ReplaceAllStringFunc(text, func(spaces string) string { return strings.Repeat(unit, len(spaces)/2) })
		}
	}
	return map[string]resaving{
		"BOM":               {save: func(s string) string { return "\ufeff" + s }},
		"CRLF":              {save: crlf},
		"CR":                {save: replacing("\n", "\r")},
		"UTF-16 LE, CRLF":   {save: func(s string) string { return string(utf16LE(crlf(s))) }},
		"UTF-16 BE":         {save: func(s string) string { return string(wide(binary.BigEndian, "\ufeff"+s)) }},
		"UTF-16, no mark":   {save: func(s string) string { return string(wide(binary.LittleEndian, s)) }},
		"blank lines":       {save: func(s string) string { return "\n\n" + s + "\n\n" }},
		"spaces after keys": {save: replacing(":\n", ":  \t\n")},
		"wider spacing":     {save: replacing(": ", ":   ")},
		"all indented":      {save: func(s string) string { return "  " + replacing("\n", "\n  ")(s) }},
		"lower-case keys":   {save: func(s string) string { return key.ReplaceAllStringFunc(s, strings.ToLower) }},
		"upper-case keys":   {save: func(s string) string { return key.ReplaceAllStringFunc(s, strings.ToUpper) }, cause: "keys are in lower case"},
		"tabs":              {save: indenting("\t"), yamlCause: "not tabs", cause: "not tabs"},
		"no-break spaces":   {save: indenting("\u00a0\u00a0"), jsonCause: "no-break space", yamlCause: "no-break space", cause: "no-break space"},
	}
}

func TestExamplesSavedAgain(t *testing.T) {
	for _, name := range []string{"web.json", "web.yaml", "compose.yaml", "shop/shop.yaml"} {
		path := filepath.Join(examplesDir, name)
		want, warnings, err := readAny(path)
		require.NoError(t, err)
		require.Empty(t, warnings)
		original, err := os.ReadFile(path)
		require.NoError(t, err)
		for way, r := range resavings() {
			t.Run(name+"/"+way, func(t *testing.T) {
				saved := filepath.Join(t.TempDir(), filepath.Base(name))
				require.NoError(t, os.WriteFile(saved, []byte(r.save(string(original))), 0o644))
				got, warnings, err := readAny(saved)
				cause := map[string]string{"web.json": r.jsonCause, "web.yaml": r.yamlCause, "shop/shop.yaml": r.yamlCause, "compose.yaml": r.cause}[name]
				if cause != "" {
					require.ErrorContains(t, err, cause)
					assert.Regexp(t, "^"+regexp.QuoteMeta(saved)+`:\d+: `, err.Error())
					return
				}
				require.NoError(t, err)
				assert.Empty(t, warnings)
				assert.Equal(t, want, got)
			})
		}
	}
}

func TestExamplesAppliedAgainChangeNothing(t *testing.T) {
	for first, second := range map[string]string{"web.json": "web.yaml", "compose.yaml": "compose.yaml"} {
		var apps [][]domain.Service
		for i, name := range []string{first, second} {
			read, _, err := readAny(filepath.Join(examplesDir, name))
			require.NoError(t, err)
			apps = append(apps, deploy(t, read, strconv.Itoa(i)))
		}
		assert.Empty(t, template.Inert(apps[0]))
		assert.Equal(t, apps[0], template.Merge(apps[0], apps[1], time.Now()))
	}
}
