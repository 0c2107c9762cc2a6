package web

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
)

// oneToken knows the admin token "secret", and nothing else.
type oneToken struct{ facade.Access }

func (oneToken) ClusterID() string { return "test" }

func (oneToken) Bearer(_ context.Context, token string) (domain.Caller, error) {
	if token != "secret" {
		return domain.Caller{}, domain.Errorf(domain.Unauthenticated, "wrong token")
	}
	return domain.Caller{Token: "admin", Rights: domain.Rights{Role: domain.RoleAdmin}}, nil
}

func serving(routes ...route) *server {
	return newServer(routes, oneToken{}, slog.New(slog.DiscardHandler))
}

func ask(s *server, method, path string, body io.Reader) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, prefix+path, body)
	r.Header.Set("Authorization", "bearer secret")
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

func refusal(t *testing.T, w *httptest.ResponseRecorder) domain.Error {
	t.Helper()
	assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
	var refused domain.Error
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &refused))
	return refused
}

func testRoute(method, path string, h handler) route {
	return route{method, path, "test", viewer, "", h}
}

func allRoutes() []route { return routes(&facade.Facade{}) }

func TestTheDocsListExactlyTheRoutes(t *testing.T) {
	page, err := os.ReadFile("../docs/api.md")
	require.NoError(t, err)
	terminals, _ := os.ReadFile("../docs/terminals.md") // without it, its routes are reported as lacking
	page = append(page, terminals...)
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([A-Z]+ /[^`]*)` .*").FindAllStringSubmatch(string(page), -1) {
		documented[row[1]] = row[0]
	}
	for _, route := range allRoutes() {
		name := route.method + " " + route.path
		assert.NotEmpty(t, documented[name], "the docs lack %s", name)
		for _, parameter := range route.handler.query {
			assert.Regexp(t, `\?`+parameter.name+`=|\| The same|\[Its parameters\]`, documented[name])
		}
		delete(documented, name)
	}
	assert.Empty(t, documented, "documented, but not served")
}

func TestNothingIsReadWithoutTheToken(t *testing.T) {
	s := serving(allRoutes()...)
	for _, route := range append(allRoutes(), route{method: http.MethodGet, path: "/nowhere"}) {
		if route.needs == public {
			continue
		}
		for _, header := range []string{"", "Bearer", "Bearer wrong", "Basic secret", "secret"} {
			body := strings.NewReader("{}")
			r := httptest.NewRequest(route.method, prefix+route.path, body)
			r.Header.Set("Authorization", header)
			w := httptest.NewRecorder()
			s.ServeHTTP(w, r)
			assert.Equal(t, http.StatusUnauthorized, w.Code, route.path)
			assert.Equal(t, domain.Unauthenticated, refusal(t, w).Kind)
			assert.Contains(t, w.Header().Get("WWW-Authenticate"), "Bearer")
			assert.Equal(t, 2, body.Len())
		}
	}
}

func TestTheRootSaysWhatThisIs(t *testing.T) {
	w := httptest.NewRecorder()
	serving().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	assert.Equal(t, http.StatusOK, w.Code)
	assert.Contains(t, w.Body.String(), "/api/v3")
}

func TestWrongPathsAndMethods(t *testing.T) {
	s := serving(allRoutes()...)
	for _, path := range []string{"", "/pools/", "/pools/a/b", "/pools/../status"} {
		w := ask(s, http.MethodGet, path, nil)
		assert.Equal(t, http.StatusNotFound, w.Code, path)
		assert.Equal(t, domain.NotFound, refusal(t, w).Kind)
	}
	for path, allowed := range map[string]string{"/cluster/confirm": "POST", "/pools/a": "DELETE, GET, HEAD, PATCH"} {
		w := ask(s, http.MethodPut, path, nil)
		assert.Equal(t, http.StatusMethodNotAllowed, w.Code)
		assert.Equal(t, allowed, w.Header().Get("Allow"))
		assert.Contains(t, refusal(t, w).Message, allowed)
	}
}

func TestOddNamesSurviveThePath(t *testing.T) {
	s := serving(testRoute(get, "/things/:id", byID(func(_ context.Context, id string) (string, error) { return id, nil })))
	for encoded, name := range map[string]string{"a%2Fb": "a/b", "%2541": "%41", "a.b;c,d+e": "a.b;c,d+e", "%2E%2E": "..", "%C3%A9%20%3F": "é ?"} {
		assert.JSONEq(t, fmt.Sprintf("%q", name), ask(s, http.MethodGet, "/things/"+encoded, nil).Body.String())
	}
}

// The facade behind these routes is empty, so a request that got through would panic.
func TestBadInputStopsAtTheDoor(t *testing.T) {
	s := serving(allRoutes()...)
	for _, bad := range []struct{ request, body, want string }{
		{"POST /pools", ``, "must be a JSON object"},
		{"POST /pools", `null`, "must be a JSON object"},
		{"POST /pools", `{"ID": "a", "Stratgy": "pack"}`, `unknown field "Stratgy"`},
		{"POST /pools", `{"MemoryRatio": "2"}`, "MemoryRatio must be of type float64, not string"},
		{"POST /pools", "{\n\"ID\": a}", "line 2"},
		{"POST /pools", `{"ID": "a"`, "ends before"},
		{"POST /pools", `{"ID": "a"} {"ID": "b"}`, "goes on after"},
		{"PATCH /services/s", `{"RAMCommitment": "lots"}`, `"lots" is not a size`},
		{"POST /services/stop?dryRun=true", `{}`, `unknown query parameter "dryRun"`},
		{"DELETE /hosts/h", `{"DryRun": true}`, "takes no body"},
		{"POST /hosts/h/drain", `{"Dry": true}`, `unknown field "Dry"`},
		{"POST /hosts/h/cordon", `{"DryRun": true}`, "takes no body"},
		{"POST /apply?dryRun=true", `{}`, "unknown query parameter"},
		{"GET /apps/a/revisions/-1", ``, "0 for the current one"},
		{"GET /apps/a/revisions/last", ``, "0 for the current one"},
		{"GET /services/find", ``, "?name="},
		{"GET /services/find?name=a&name=b", ``, "more than once"},
		{"GET /services/find?name=%zz", ``, "the query"},
		{"GET /services/find?name=a&suffix=perhaps", ``, "true or false"},
		{"GET /services/s/instances/-1/logs", ``, "0 or more"},
		{"GET /services/s/instances/0/logs?tail=some", ``, "number of lines"},
		{"GET /services/s/instances/0/logs?follow=2", ``, "true or false"},
	} {
		method, path, _ := strings.Cut(bad.request, " ")
		w := ask(s, method, path, strings.NewReader(bad.body))
		assert.Equal(t, http.StatusBadRequest, w.Code, bad.request)
		assert.Contains(t, refusal(t, w).Message, bad.want)
	}
}

func TestARefusalQuotesNothingOfASecret(t *testing.T) {
	s := serving(allRoutes()...)
	for _, body := range []string{`hunter2`, `{"Value": "hunter2!"}`, `{"hunter2": ""}`, `{"Value": hunter2}`, `{"Value": [2000]}`} {
		w := ask(s, http.MethodPut, "/secrets/db", strings.NewReader(body))
		assert.Equal(t, domain.Error{Kind: domain.Invalid, Message: `the body must be {"Value": TEXT}, with the value in base64`}, refusal(t, w))
	}
}

func TestBodiesAreBoundedAndWhole(t *testing.T) {
	s := serving(testRoute(post, "/files", withDocument(func(_ context.Context, _ string, doc api.Document) (api.Result, error) {
		return api.Result{IDs: []string{fmt.Sprint(len(doc.Content))}}, nil
	})))
	content := make([]byte, maxUploadBytes+1)
	assert.JSONEq(t, `{"IDs": ["50331648"]}`, ask(s, http.MethodPost, "/files", bytes.NewReader(content[1:])).Body.String())
	assert.Equal(t, http.StatusRequestEntityTooLarge, ask(s, http.MethodPost, "/files", bytes.NewReader(content)).Code)
	undeclared := io.MultiReader(bytes.NewReader(content))
	assert.Equal(t, http.StatusRequestEntityTooLarge, ask(s, http.MethodPost, "/files", undeclared).Code)
	cutOff := io.MultiReader(strings.NewReader("Name: a"), iotest.ErrReader(io.ErrUnexpectedEOF))
	assert.Equal(t, http.StatusBadRequest, ask(s, http.MethodPost, "/files", cutOff).Code)
}

func TestEachKindHasItsStatusAndOnlyOurFaultsAreLogged(t *testing.T) {
	for kind, status := range map[domain.Kind]int{
		domain.Invalid: 400, domain.NotFound: 404, domain.Conflict: 409, domain.Internal: 500, domain.Unavailable: 503, domain.Uncertain: 504,
	} {
		cause := domain.Errorf(kind, "cause")
		if kind == domain.Internal {
			cause = errors.New("cause")
		}
		failing := plain(func(context.Context) (any, error) { return nil, fmt.Errorf("context: %w", cause) })
		var log bytes.Buffer
		w := ask(newServer([]route{testRoute(get, "/x", failing)}, oneToken{}, slog.New(slog.NewTextHandler(&log, nil))), http.MethodGet, "/x", nil)
		assert.Equal(t, status, w.Code)
		assert.Equal(t, domain.Error{Kind: kind, Message: "context: cause"}, refusal(t, w))
		assert.Equal(t, kind == domain.Internal, log.Len() > 0, kind)
	}
}

func TestEmptyListsAreNotNull(t *testing.T) {
	s := serving(
		testRoute(get, "/list", plain(func(context.Context) ([]api.Host, error) { return nil, nil })),
		testRoute(post, "/change", withBody(func(context.Context, api.Control) (api.Result, error) { return api.Result{}, nil })),
	)
	assert.JSONEq(t, `[]`, ask(s, http.MethodGet, "/list", nil).Body.String())
	assert.JSONEq(t, `{"IDs": []}`, ask(s, http.MethodPost, "/change", strings.NewReader("\ufeff{}\r\n")).Body.String())
}

func TestAnyReasonFitsTheStaleHeader(t *testing.T) {
	const reason = "zk-é:2181 is away\r\nSet-Cookie: a"
	w := httptest.NewRecorder()
	setStale(w, reason)
	assert.Regexp(t, `^[ -~]+$`, w.Header().Get(staleHeader))
	decoded, err := new(mime.WordDecoder).DecodeHeader(w.Header().Get(staleHeader))
	require.NoError(t, err)
	assert.Equal(t, reason, decoded)
}

func TestLogsArriveLineByLineAndEndWithTheClient(t *testing.T) {
	for _, protocol := range []int{1, 2} {
		source, feed := io.Pipe()
		open := func(_ context.Context, id string, index int, options domain.LogOptions) (io.ReadCloser, error) {
			assert.Equal(t, []any{"s", 3, domain.LogOptions{Follow: true, Tail: -1}}, []any{id, index, options})
			return source, nil
		}
		server := httptest.NewUnstartedServer(serving(testRoute(get, "/:id/:index", logs(open))))
		server.EnableHTTP2 = protocol == 2
		server.StartTLS()
		t.Cleanup(server.Close)

		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+prefix+"/s/3?follow", nil)
		require.NoError(t, err)
		r.Header.Set("Authorization", "Bearer secret")
		reply, err := server.Client().Do(r)
		require.NoError(t, err, "the headers come before any output")
		assert.Equal(t, protocol, reply.ProtoMajor)
		lines := bufio.NewScanner(reply.Body)
		for _, line := range []string{"one", "two"} {
			_, err = fmt.Fprintln(feed, line)
			require.NoError(t, err)
			require.True(t, lines.Scan())
			assert.Equal(t, line, lines.Text())
		}

		require.NoError(t, reply.Body.Close())
		for err == nil {
			_, err = fmt.Fprintln(feed, "more")
		}
		require.ErrorIs(t, err, io.ErrClosedPipe)
	}
}
