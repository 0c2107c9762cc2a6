package main

import (
	"encoding/json"
	"net/http"
	"sync"
)

// keepCounts counts the requests for /count by their query, and tells of them at /counts.
func keepCounts() {
	var mu sync.Mutex
	counts := map[string]int{}
	http.HandleFunc("/count", func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		counts[r.URL.RawQuery]++
	})
	http.HandleFunc("/counts", func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_ = json.NewEncoder(w).Encode(counts) // the caller has gone
	})
}
