package examples_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/compose"
	"serviced/domain/template"
)

func TestEachExampleIsListedAndAcceptedWithoutAWarning(t *testing.T) {
	index, err := os.ReadFile("README.md")
	require.NoError(t, err)
	var paths []string
	for _, pattern := range []string{"*.json", "*.yaml", "*/*.yaml"} {
		found, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, found)
		paths = append(paths, found...)
	}
	for _, path := range paths {
		t.Run(path, func(t *testing.T) {
			assert.Contains(t, string(index), "]("+path+")")
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			if !strings.Contains(string(content), "serviced job run examples/"+path) {
				requireDeploys(t, path)
				return
			}
			_, warnings, err := template.ParseJob(path, content)
			require.NoError(t, err)
			assert.Empty(t, warnings)
		})
	}
}

func requireDeploys(t *testing.T, path string) {
	read, warnings, err := template.Compile(path, nil)
	if compose.Is(path) {
		read, warnings, err = compose.Read(path)
	}
	require.NoError(t, err)
	assert.Empty(t, warnings)
	apps, err := template.Instantiate(read, template.Deployment{ID: "prod", PoolID: "default", NewID: rand.Text})
	require.NoError(t, err)
	for _, app := range apps {
		assert.NoError(t, template.NewTree(app).Check())
		assert.Empty(t, template.Inert(app))
	}
}
