package history

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"
)

const (
	connectTimeout = 5 * time.Second
	requestTimeout = 30 * time.Second
	maxReplyBytes  = 512 << 20
)

// object is a JSON object in a request.
type object = map[string]any

// client calls a server. It leaves out the library's root client, which refuses OpenSearch.
type client struct {
	address   string
	http      *http.Transport
	transport esapi.Transport
}

func newClient(e Elastic) (*client, error) {
	if err := e.Check(); err != nil {
		return nil, err
	}
	c := &client{address: strings.TrimRight(e.URL, "/"), http: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: 2 * connectTimeout, IdleConnTimeout: 90 * time.Second, MaxIdleConnsPerHost: maxSearches,
	}}
	if len(e.CA) > 0 {
		c.http.TLSClientConfig.RootCAs = x509.NewCertPool()
		c.http.TLSClientConfig.RootCAs.AppendCertsFromPEM(e.CA)
	}
	address, err := url.Parse(c.address)
	if err != nil {
		return nil, err
	}
	c.transport, err = elastictransport.NewClient(
		elastictransport.WithURLs(address), elastictransport.WithTransport(c.http), elastictransport.WithUserAgent("serviced"),
		elastictransport.WithBasicAuth(e.User, e.Password), elastictransport.WithAPIKey(e.APIKey),
		elastictransport.WithCompression(gzip.BestSpeed),
		// These cover a kept connection that was closed, and an index that is just being made or removed.
		elastictransport.WithRetry(3, http.StatusNotFound, http.StatusBadGateway, http.StatusServiceUnavailable),
		elastictransport.WithRetryOnError(func(r *http.Request, err error) bool { return r.Context().Err() == nil && !os.IsTimeout(err) }),
		elastictransport.WithRetryBackoff(func(attempt int) time.Duration { return time.Duration(attempt*attempt) * 25 * time.Millisecond }),
	)
	return c, err
}

// refusal is a server's account of a failure.
type refusal struct {
	Type, Reason string
	RootCause    []refusal `json:"root_cause"`
}

func (r *refusal) String() string {
	if len(r.RootCause) > 0 {
		return r.RootCause[0].String()
	}
	return fmt.Sprintf("%.80s: %.300s", r.Type, r.Reason)
}

// call makes a request, and decodes the answer into reply unless that is nil.
func (c *client) call(ctx context.Context, timeout time.Duration, request esapi.Request, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := request.Do(ctx, c.transport)
	var body []byte
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return c.errorf("did not answer in time")
	case err != nil:
		return c.errorf("cannot be reached: %w", err)
	case response.StatusCode == http.StatusUnauthorized: // its account might quote them
		return c.errorf("wants other credentials")
	case response.IsError():
		var failure struct{ Error *refusal }
		if json.Unmarshal(body, &failure) == nil && failure.Error != nil {
			return c.errorf("answered %d, %s", response.StatusCode, failure.Error)
		}
		return c.errorf("answered %d, %s", response.StatusCode, cmp.Or(http.StatusText(response.StatusCode), "an unknown status"))
	case reply != nil && json.Unmarshal(body, reply) != nil:
		return c.errorf("gave an answer that is not Elasticsearch's; check the URL")
	}
	return nil
}

func (c *client) errorf(format string, args ...any) error {
	return fmt.Errorf("the Elasticsearch at %s %w", c.address, fmt.Errorf(format, args...))
}

// body encodes a request, which holds only strings, numbers and their lists.
func body(request object) io.Reader {
	data, _ := json.Marshal(request)
	return bytes.NewReader(data)
}
