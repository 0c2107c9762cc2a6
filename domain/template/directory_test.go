package template_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

// writeFiles fills a new working directory. A content of "-> target" makes a link.
func writeFiles(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			require.NoError(t, os.Symlink(target, name))
		} else {
			require.NoError(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
}

func TestCompileDirectory(t *testing.T) {
	writeFiles(t, map[string]string{
		"shop/service.json": `{"Name": "other", "Version": "2", "Services": [{"Name": "inline"}]}`,
		"shop/README.md":    "ignored",
		"shop/web/service.yaml": "ImageID: web\nCommand: serve\nInstances: 1\nLogFilters: {inline: x}\n" +
			"ConfigFiles: {/etc/a: {Owner: root, Content: old}, /etc/kept: {Content: kept}}",
		"shop/web/-CONFIGS-/etc/a":        "new\r\n",
		"shop/web/-CONFIGS-/etc/link":     "-> a",
		"shop/web/-CONFIGS-/loop":         "-> .",
		"shop/web/-CONFIGS-/service.json": "{}",
		"shop/web/FILTERS/access.conf":    "grok",
		"shop/web/FILTERS/notes.txt":      "skipped",
		"shop/db/service.json":            `{"ImageID": "db", "Command": "db", "Instances": 1}`,
		"shop/off/service.json.ignore":    "{}",
		"shop/off/deeper/service.json":    "{}",
		"shop/linked":                     "-> web",
	})
	images := map[string]string{"web": "example.com/web:2", "db": "", "absent": "x"}
	compiled, warnings, err := template.Compile("shop/", images)
	require.NoError(t, err)
	assert.Equal(t, []string{
		`no service has the image "absent", so mapping it does nothing`,
		"shop/service.json:1: Services: is ignored: in a directory, the children are the subdirectories",
		"shop/web/-CONFIGS-/loop: is a link to a directory, and is skipped",
	}, warnings)
	assert.Equal(t, []string{"shop", "2", "shop"}, []string{compiled.Name, compiled.Version, compiled.Services[0].Name})
	require.Len(t, compiled.Services[0].Services, 2)
	db, web := compiled.Services[0].Services[0], compiled.Services[0].Services[1]
	assert.Equal(t, []string{"db", "", "web", "example.com/web:2"}, []string{db.Name, db.ImageID, web.Name, web.ImageID})
	assert.Empty(t, web.Services)
	assert.Equal(t, map[string]string{"access": "grok"}, web.LogFilters)
	assert.Equal(t, map[string]domain.ConfigFile{
		"/etc/a":        {Filename: "/etc/a", Owner: "root", Content: "new\r\n"},
		"/etc/kept":     {Filename: "/etc/kept", Content: "kept"},
		"/etc/link":     {Filename: "/etc/link", Content: "new\r\n"},
		"/service.json": {Filename: "/service.json", Content: "{}"},
	}, web.ConfigFiles)
	requireStable(t, compiled)

	t.Chdir("shop")
	again, _, err := template.Compile(".", images)
	require.NoError(t, err)
	assert.Equal(t, compiled.ID, again.ID)
}

func TestCompileReportsTheFaultsOfEveryFile(t *testing.T) {
	writeFiles(t, map[string]string{
		"app/service.json":         "{\n\"Title\" 1}",
		"app/a/service.json":       "{\n\n\"Launch\": \"never\"}",
		"app/a/-CONFIGS-/bad":      "one\ntwo {{end}}",
		"app/a/-CONFIGS-/binary":   "\xff",
		"app/a/-CONFIGS-/dangling": "-> nowhere",
		"app/a/-CONFIGS-/device":   "-> " + os.DevNull,
		"app/b/service.json":       "{}",
		"app/b/service.yml":        "{}",
	})
	_, _, err := template.Compile("app", nil)
	assert.Equal(t, []string{
		"app/a/-CONFIGS-/bad:2: unexpected {{end}}",
		"app/a/-CONFIGS-/binary: is not UTF-8 text, so a template cannot hold it",
		"app/a/-CONFIGS-/dangling: cannot be read: no such file or directory",
		"app/a/-CONFIGS-/device: is not a regular file",
		`app/a/service.json:3: Launch: must be auto or manual, not "never"`,
		"app/b/service.yml: service.json defines the same service: keep only one",
		"app/service.json:2: not valid JSON: invalid character '1' after object key",
	}, faultsOf(t, err))
}

func TestCompileFile(t *testing.T) {
	writeFiles(t, map[string]string{"app.yaml": string(withService("ImageID: PLACEHOLDER"))})
	compiled, _, err := template.Compile("app.yaml", map[string]string{"PLACEHOLDER": "web:1"})
	require.NoError(t, err)
	assert.Equal(t, "web:1", compiled.Services[0].ImageID)

	_, warnings, err := template.Compile("app.yaml", map[string]string{"PLACEHOLDER": ""})
	require.NoError(t, err)
	assert.Equal(t, []string{"app.yaml:5: Services[0].ImageID: is mapped to nothing and there is no Command, so the service runs nothing"}, warnings)

	_, _, err = template.Compile("absent.json", nil)
	requireOneFault(t, err, "absent.json: cannot be read: no such file or directory")
	_, _, err = template.Compile(".", nil)
	requireOneFault(t, err, "the directory holds no service.json")
}

func TestCompileBoundsDepth(t *testing.T) {
	files := map[string]string{}
	for depth := 1; depth <= 34; depth++ {
		files[strings.Repeat("a/", depth)+"service.json"] = "{}"
	}
	writeFiles(t, files)
	_, _, err := template.Compile("a", nil)
	requireOneFault(t, err, "nested more than 32 deep")
	deepest, _, err := template.Compile("a/a", nil)
	require.NoError(t, err)
	requireStable(t, deepest)
}
