package web

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"time"

	"serviced/domain/api"
)

// eventPatience drops a client that has stopped reading.
const eventPatience = 30 * time.Second

func changes(watch func(context.Context) iter.Seq[api.Changes]) handler {
	stream := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", mediaEvents)
		w.Header().Set("X-Accel-Buffering", "no") // for a proxy in front
		if r.Method == http.MethodHead {
			return
		}
		for changed := range watch(r.Context()) {
			if sendChanges(w, changed) != nil {
				return
			}
		}
	})
	return raw(bodyOf[api.Changes](mediaEvents), func(context.Context, *request) (http.Handler, error) { return stream, nil })
}

func sendChanges(w http.ResponseWriter, changed api.Changes) error {
	data, err := json.Marshal(changed) // always one line
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(hurried{w, eventPatience}, "event: changes\ndata: %s\n\n", data)
	return err
}
