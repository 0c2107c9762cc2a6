package loadworker

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"serviced/domain"
	"serviced/internal/tally"
)

// request is what a share sends, again and again.
type request struct {
	vegeta.Target
	tls     *tls.Config
	timeout time.Duration
}

func readRequest(params json.RawMessage, address string) (*request, error) {
	var from domain.LoadRequest
	if len(params) > 0 {
		if err := json.Unmarshal(params, &from); err != nil {
			return nil, fmt.Errorf("read the request: %w", err)
		}
	}
	scheme, path := "http://", cmp.Or(from.Path, "/")
	if from.TLS {
		scheme = "https://"
	}
	r := &request{
		Target:  vegeta.Target{Method: cmp.Or(from.Method, http.MethodGet), URL: scheme + address + path, Body: from.Body, Header: http.Header{}},
		timeout: time.Duration(cmp.Or(from.TimeoutSeconds, domain.DefaultLoadTimeout) * float64(time.Second)),
	}
	for _, line := range from.Headers {
		name, value, _ := strings.Cut(line, ":")
		r.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	if _, set := r.Header["User-Agent"]; !set {
		r.Header.Set("User-Agent", "serviced-loadtest")
	}
	if _, err := r.Request(); err != nil || !strings.HasPrefix(path, "/") {
		return nil, errors.New("the request's method or path is not valid") // err would show the path, which may hold a credential
	}
	r.tls = &tls.Config{
		ServerName:         (&url.URL{Host: r.Header.Get("Host")}).Hostname(),
		InsecureSkipVerify: true, //nolint:gosec // the import decides who answers, and no certificate names its address
		ClientSessionCache: tls.NewLRUClientSessionCache(0),
	}
	return r, nil
}

// outcome is how a request went. It does not count if it was abandoned.
func outcome(result *vegeta.Result) (r tally.Request, counts bool) {
	r = tally.Request{Seconds: result.Latency.Seconds(), BytesOut: int64(result.BytesOut), Error: result.Error, Success: result.Error == ""}
	if result.Code != 0 {
		r.Code = strconv.Itoa(int(result.Code))
	} else if _, cause, ok := strings.Cut(r.Error, `": `); ok { // the URL comes first, and may hold a credential
		r.Error = cause
	}
	return r, r.Error != errAbandoned.Error()
}
