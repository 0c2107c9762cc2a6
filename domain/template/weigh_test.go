package template

import (
	"strings"
	"testing"
	gotemplate "text/template"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWeighingChangesNoResult(t *testing.T) {
	data := map[string]any{"text": "a", "same": "a", "number": 1, "null": nil, "map": map[string]any{"a": 1, "b": nil}, "list": []int{4, 5}}
	for _, source := range []string{
		`{{eq .text .same}}`, `{{eq "b" .null .text}}`, `{{.text | eq .same}}`, `{{.absent | eq .null}}`, `{{eq .absent .absent}}`, `{{ne .text .absent}}`,
		`{{eq .text nil}}`, `{{lt 0 .number}}`, `{{lt .text .number}}`, `{{lt .text .absent}}`, `{{eq .text (index . "same")}}`, `{{$a := "a"}}{{ge .text $a}}`,
		`{{index .map .text}}`, `{{.text | index .map}}`, `{{index .list .number}}`, `{{index .map .absent}}`, `{{index .absent .text}}`,
		`{{range $k, $v := .map}}{{$k}}{{$v}}{{end}}`, `{{range .absent}}a{{else}}b{{end}}`, `{{range .null}}a{{else}}b{{end}}`,
		`{{range $i := 3}}{{$i}}{{end}}`, `{{range .list}}{{.}}{{end}}`, `{{range .text}}{{end}}`, `{{range index . "map"}}{{.}}{{end}}`,
	} {
		var want strings.Builder
		wantErr := gotemplate.Must(gotemplate.New("").Parse(source)).Execute(&want, data)

		e := &evaluator{tree: NewTree(nil)}
		weighed, err := e.bind(source)
		require.NoError(t, err, source)
		err = weighed.Execute(e, data)
		assert.Equal(t, wantErr != nil, err != nil, "%s: %v", source, err)
		assert.Equal(t, want.String(), e.output.String(), source)
	}
}
