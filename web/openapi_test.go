package web

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func loadOpenAPI(t *testing.T) *openapi3.T {
	text, err := OpenAPI()
	require.NoError(t, err)
	document, err := openapi3.NewLoader().LoadFromData(text)
	require.NoError(t, err)
	return document
}

func TestTheOpenAPIFileIsFreshAndValid(t *testing.T) {
	t.Parallel()
	committed, err := os.ReadFile("../docs/openapi.json")
	require.NoError(t, err)
	fresh, err := OpenAPI()
	require.NoError(t, err)
	if string(committed) != string(fresh) {
		t.Error("docs/openapi.json is stale; run `go generate ./web`")
	}
	require.NoError(t, loadOpenAPI(t).Validate(t.Context()))
	assert.JSONEq(t, string(fresh), ask(serving(allRoutes()...), get, "/openapi.json", nil).Body.String())
}

// The mux takes the first route that matches, so one could hide another.
func TestOpenAPIsOperationsAreExactlyThoseThatTheMuxReaches(t *testing.T) {
	t.Parallel()
	closed := allRoutes()
	for i := range closed {
		closed[i].needs = 0 // its refusal names it
	}
	s, operations := serving(closed...), 0
	for path, item := range loadOpenAPI(t).Paths.Map() {
		for method, operation := range item.Operations() {
			w := ask(s, method, strings.NewReplacer("{", "any-", "}", "").Replace(path), nil)
			assert.Equal(t, operation.OperationID+" is open to no role", refusal(t, w).Message)
			operations++
		}
	}
	assert.Len(t, closed, operations)
}

func TestRealRepliesFitTheirSchemas(t *testing.T) {
	t.Parallel()
	c, document := newTestCluster(t), loadOpenAPI(t)
	for _, named := range document.Components.Schemas {
		if named.Value.Properties != nil {
			named.Value.AdditionalProperties.Has = new(false) // so that a field that the schema lacks is noticed
		}
	}
	token := c.store.Cluster().Key.AdminToken()
	fits := func(route route, wantStatus int, e estate) {
		path, body, _ := c.aim(route, e)
		w := c.call(token, route.method, path, body)
		require.Equal(t, wantStatus, w.Code, "%s: %s", route.name, w.Body)
		template, _ := templated(route.path)
		responses := document.Paths.Value(template).GetOperation(route.method).Responses
		response := responses.Status(w.Code)
		if response == nil {
			response = responses.Default()
		}
		content := response.Value.Content.Get(w.Header().Get("Content-Type"))
		require.NotNil(t, content, route.name)
		var reply any
		data := strings.TrimPrefix(w.Body.String(), "event: changes\ndata: ")
		require.NoError(t, json.NewDecoder(strings.NewReader(data)).Decode(&reply), route.name)
		assert.NoError(t, content.Schema.Value.VisitJSON(reply), route.name)
	}
	for _, route := range allRoutes() {
		switch route.name {
		case "service.exec":
			fits(route, http.StatusBadRequest, c.blue)
		case "app.apply", "template.preview", "service.preview", "pool.rebalance", "join-token.create", "host.add", "host.reset-key", "token.create", "session.link", "service.pause":
			fits(route, http.StatusOK, c.covert)
		default:
			if route.method == get {
				fits(route, http.StatusOK, c.blue)
			}
		}
	}
}

func TestEnumsListEveryConstantOfTheirType(t *testing.T) {
	t.Parallel()
	declared := map[string][]string{}
	for _, pattern := range []string{"../domain/*.go", "../domain/api/*.go"} {
		names, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, name := range names {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			for node := range ast.Preorder(file) {
				if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
					if literal, ok := spec.Values[0].(*ast.BasicLit); ok {
						declared[fmt.Sprint(spec.Type)] = append(declared[fmt.Sprint(spec.Type)], strings.Trim(literal.Value, `"`))
					}
				}
			}
		}
	}
	for name, named := range loadOpenAPI(t).Components.Schemas {
		var listed []string
		for _, value := range named.Value.Enum {
			listed = append(listed, fmt.Sprint(value))
		}
		if listed != nil {
			assert.ElementsMatch(t, declared[name], listed, "%s in openapi_types.go", name)
		}
	}
}
