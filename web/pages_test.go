package web

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func fetchPage(path, accept string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("Accept", accept)
	pages().ServeHTTP(reply, request)
	return reply
}

func TestEveryViewIsThePageAndAllThatItLoadsIsInTheBinary(t *testing.T) {
	page := fetchPage("/services/a%2Fb/logs", "text/html,*/*")
	require.Equal(t, http.StatusOK, page.Code)
	assert.Contains(t, page.Header().Get("Content-Security-Policy"), "default-src 'self'")
	loaded := regexp.MustCompile(`(?:src|href)="([^"]+)"`).FindAllStringSubmatch(page.Body.String(), -1)
	require.NotEmpty(t, loaded)
	for _, match := range loaded {
		assert.Regexp(t, `^/[^/]`, match[1])
		assert.Equal(t, http.StatusOK, fetchPage(match[1], "*/*").Code, match[1])
	}
}

func TestOnlyAssetsThatExistAreCachedForGood(t *testing.T) {
	scripts, err := fs.Glob(bundle, bundleDir+"/assets/index-*.js")
	require.NoError(t, err)
	require.Len(t, scripts, 1)
	script := fetchPage(scripts[0][len(bundleDir):], "*/*")
	assert.Contains(t, script.Header().Get("Cache-Control"), "immutable")
	assert.Contains(t, script.Body.String()[:1000], "DO NOT EDIT")

	for _, path := range []string{"/assets/index-older.js", "/assets/", "/assets/../../pages.go"} {
		reply := fetchPage(path, "text/html")
		assert.Equal(t, http.StatusNotFound, reply.Code, path)
		assert.Empty(t, reply.Header().Get("Cache-Control"), path)
	}
}
