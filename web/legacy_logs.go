package web

import (
	"context"
	"encoding/json"
	"io"
	"mime"
	"net/http"

	"serviced/domain"
	"serviced/facade"
	"serviced/web/internal/legacy"
)

// A Detail is built in memory, so it has only the end of the output.
const (
	maxDetailLines = 10_000
	maxDetailBytes = 4 << 20
)

type instancePicker func(context.Context, *request) (index int, err error)

func (pick instancePicker) open(ctx context.Context, f *facade.Facade, r *request, tail int) (io.ReadCloser, error) {
	index, err := pick(ctx, r)
	if err != nil {
		return nil, err
	}
	return f.Instances.Logs(ctx, r.id(), index, domain.LogOptions{Tail: tail})
}

func logDetail(f *facade.Facade, pick instancePicker) handler {
	return custom(func(ctx context.Context, r *request) (legacy.Detail, error) {
		chunks, err := pick.open(ctx, f, r, maxDetailLines)
		if err != nil {
			return legacy.Detail{}, err
		}
		defer chunks.Close()
		var text lastBytes
		err = copyOutput(&text, chunks)
		return legacy.Detail{Detail: string(text), Links: legacy.Services.Links(r.id())}, err
	})
}

type lastBytes []byte

func (b *lastBytes) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	*b = (*b)[max(len(*b)-maxDetailBytes, 0):]
	return len(p), nil
}

func logFile(f *facade.Facade, pick instancePicker) handler {
	return raw(body{media: mediaBytes}, func(ctx context.Context, r *request) (http.Handler, error) {
		chunks, err := pick.open(ctx, f, r, -1)
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			defer chunks.Close()
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": r.params["state"] + ".log"}))
			if copyOutput(w, chunks) != nil {
				panic(http.ErrAbortHandler) // so that no client takes a part for the whole
			}
		}), err
	})
}

// copyOutput unwraps lines of domain.LogChunk.
func copyOutput(to io.Writer, chunks io.Reader) error {
	for decoder := json.NewDecoder(chunks); ; {
		var chunk domain.LogChunk
		if err := decoder.Decode(&chunk); err != nil {
			return domain.Errorf(domain.Unavailable, "the output broke off: %v", err)
		}
		switch _, err := to.Write(chunk.Data); {
		case chunk.Error != "":
			return domain.Errorf(domain.Unavailable, "the output broke off: %s", chunk.Error)
		case chunk.End || err != nil:
			return err
		}
	}
}
