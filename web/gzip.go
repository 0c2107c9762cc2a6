package web

import (
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
)

// minGzipBytes is well above the replies that hold a token or a key, which their compressed length could give away.
const minGzipBytes = 8 << 10

// writeCompressed is writeJSON for a good reply, which it gzips if that is large and the client accepts it.
func writeCompressed(w http.ResponseWriter, r *http.Request, value any) error {
	wrap, err := gzhttp.NewWrapper(gzhttp.MinSize(minGzipBytes), gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false))
	if err != nil {
		return err
	}
	wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { err = writeJSON(w, http.StatusOK, value) })).ServeHTTP(w, r)
	return err
}
