package compose_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/compose"
)

func TestAnUploadTakesNothingFromThisMachine(t *testing.T) {
	const private = "private-value"
	inProject(t, "a.env", "A="+private, ".env", "B="+private, "other.yaml", "services: {base: {image: "+private+"}}")
	t.Setenv("C", private)
	t.Setenv("HOME", "/"+private)
	dir, err := os.Getwd()
	require.NoError(t, err)

	for name, test := range map[string]struct{ text, fault, warning string }{
		"env_file":          {text: web("env_file: DIR/a.env"), fault: "a.env is not part of the upload"},
		"optional env_file": {text: web("env_file: [{path: DIR/a.env, required: false}]")},
		"label_file":        {text: web("label_file: DIR/a.env"), warning: "label_file"},
		"variables":         {text: web(`environment: {B: "$B", C: , D: "${C}"}`), warning: "the variable C is not set"},
		"extends":           {text: "services: {web: {extends: {file: DIR/other.yaml, service: base}}}", fault: "other.yaml is not part of the upload"},
		"include":           {text: "include: [DIR/other.yaml]\n" + web("user: app"), fault: "not part of the upload"},
		"config's file":     {text: web("configs: [a]") + "configs: {a: {file: DIR/a.env}}", fault: "a.env cannot be read: it is not part of the upload"},
		"config's variable": {text: web("configs: [a]") + "configs: {a: {environment: C}}"},
		"bind mounts":       {text: web(`volumes: ["DIR/a.env:/a", "./a.env:/b", "~/c:/c"]`), warning: "volumes"},
		"too large":         {text: strings.Repeat("#", 2<<20+1), fault: "larger than 2 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			read, warnings, err := compose.ReadUpload(compose.Upload{Name: "compose.yaml", Content: []byte(strings.ReplaceAll(test.text, "DIR", dir))})
			if test.fault == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, test.fault)
			}
			assert.Contains(t, strings.Join(warnings, "\n"), test.warning)
			all, err := json.Marshal([]any{read, warnings, err})
			require.NoError(t, err)
			assert.NotContains(t, string(all), private)
		})
	}
}

func TestAnUploadIsNamedAndExtendsWithinItself(t *testing.T) {
	const services = "services: {base: {image: 'nginx:$TAG'}, web: {extends: base}}"
	for want, upload := range map[string]compose.Upload{
		"app":   {Content: []byte(services)},
		"own":   {Content: []byte("name: own\n" + services)},
		"given": {Content: []byte("name: own\n" + services), Project: "given"},
	} {
		upload.Name, upload.Variables = "compose.yaml", map[string]string{"TAG": "1.27"}
		read, _, err := compose.ReadUpload(upload)
		require.NoError(t, err)
		assert.Equal(t, want, read.Name)
		assert.Equal(t, "nginx:1.27", read.Services[0].Services[1].ImageID)
	}
}
