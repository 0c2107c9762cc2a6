package verbs

import (
	"context"
	"encoding/json"
	"log/slog"
	"mime"
	"net/http"

	"serviced/extender/internal/ledger"
)

// maxRequest leaves room for some thousands of whole nodes.
const maxRequest = 256 << 20

// Handler serves filter, prioritize and bind under /scheduler. It trusts every caller.
func Handler(l *ledger.Ledger, binder ledger.Binder, log *slog.Logger) http.Handler {
	v, mux := verbs{ledger: l, binder: binder, log: log}, http.NewServeMux()
	mux.Handle("POST /scheduler/filter", overJSON(v.filter))
	mux.Handle("POST /scheduler/prioritize", overJSON(v.prioritize))
	mux.Handle("POST /scheduler/bind", overJSON(v.bind))
	return mux
}

func overJSON[Args, Result any](verb func(context.Context, Args) (Result, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
			http.Error(w, "the Content-Type must be application/json", http.StatusUnsupportedMediaType)
			return
		}
		var args Args
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&args); err != nil {
			http.Error(w, "read the request: "+err.Error(), http.StatusBadRequest)
			return
		}
		result, err := verb(r.Context(), args)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // fails only if the caller has gone
	}
}
