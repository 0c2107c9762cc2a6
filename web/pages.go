package web

import (
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzhttp"
)

// bundle is made from ui/src by `make ui`.
//
//go:embed ui/dist
var bundle embed.FS

const (
	bundleDir = "ui/dist"
	greeting  = "This is a serviced master. Open this address in a browser; `serviced ui` prints a link that signs you in.\n" +
		"Its REST API is under " + prefix + ", and needs a bearer token. To look around, run: serviced status\n"

	// pagePolicy lets a page load nothing from outside, and run no script but the bundle's. The terminal writes its own styles.
	pagePolicy = "default-src 'self'; style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)

// isForPages reports whether a request is the UI's, unless a legacy route has its path.
func isForPages(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && !strings.HasPrefix(r.URL.Path+"/", "/api/")
}

func wantsPage(r *http.Request) bool { return strings.Contains(r.Header.Get("Accept"), "text/html") }

// pages serves the web UI, which holds nothing of the cluster and so needs no credential.
func pages() http.Handler {
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", pagePolicy)
		w.Header().Set("Referrer-Policy", "same-origin")
		isAsset := strings.HasPrefix(r.URL.Path, "/assets/")
		switch file, err := fs.Stat(bundle, bundleDir+r.URL.Path); {
		case err == nil && !file.IsDir():
			if isAsset { // its name holds a hash of its content
				w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
			}
			http.ServeFileFS(w, r, bundle, bundleDir+r.URL.Path)
		case !isAsset && wantsPage(r):
			// Each view has an address of its own, which the one page reads.
			page, _ := bundle.ReadFile(bundleDir + "/index.html") // embedded, so it cannot fail
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			_, _ = w.Write(page)
		default:
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			if r.URL.Path != "/" {
				w.WriteHeader(http.StatusNotFound)
			}
			fmt.Fprint(w, greeting)
		}
	}))
}
