package rpc

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/vault"
)

const (
	pathShelfObject = "/v1/shelf/object"
	pathShelfList   = "/v1/shelf/list"
	pathTryStore    = "/v1/try-store"

	// shelfTimeout is for one request, which may wait its turn among many hosts and then for a slow bucket.
	shelfTimeout = 6 * time.Minute
	shelfRounds  = 3
	shelfPause   = 500 * time.Millisecond
	shelfConns   = 16
)

// Shelf is an application's part of a store, as masters serve it. To a master's credentials they serve it under any Order.
// If none of shelf.Masters answers, the others that m knows are asked to pass requests on.
func (m *Masters) Shelf(order Order, shelf Shelf) vault.Backend {
	// HTTP/1.1 gives each transfer a connection of its own, with no flow control but TCP's, and holds up no other call.
	transport := m.transport.Clone()
	transport.ForceAttemptHTTP2, transport.TLSNextProto = false, map[string]func(string, *tls.Conn) http.RoundTripper{}
	transport.TLSClientConfig.NextProtos = []string{"http/1.1"}
	transport.ResponseHeaderTimeout, transport.IdleConnTimeout, transport.MaxIdleConnsPerHost = 0, 5*time.Second, shelfConns
	transport.DisableCompression, transport.ExpectContinueTimeout = true, shelfTimeout

	c := &shelfClient{transport: transport, order: order, store: shelf.Store}
	known := m.order()
	serving := func(address string) bool { return slices.Contains(shelf.Masters, address) }
	for _, address := range slices.Concat(slices.DeleteFunc(slices.Clone(known), func(a string) bool { return !serving(a) }), shelf.Masters, known) {
		if !slices.Contains(c.addresses, address) {
			c.addresses = append(c.addresses, address)
		}
	}
	return c
}

// TryStore has the master at an address try a directory as a store, and returns its mark. Only masters may ask.
func (m *Masters) TryStore(ctx context.Context, address string, store domain.SnapshotStore) (mark string, err error) {
	return askOne[string](ctx, m.transport, address, pathTryStore, store)
}

type shelfClient struct {
	transport *http.Transport
	order     Order
	store     string
	addresses []string
	preferred atomic.Int64 // the index of the address that last answered
}

// shelfCall is one request. Every one is safe to repeat.
type shelfCall struct {
	method, path, name string
	offset, length     int64
	body               *vault.Loan // of that length
}

func (c *shelfClient) Put(ctx context.Context, name string, data []byte) error {
	body := vault.Lend(data)
	defer body.Revoke()
	_, err := c.do(ctx, shelfCall{method: http.MethodPut, path: pathShelfObject, name: name, length: int64(len(data)), body: body})
	return err
}

func (c *shelfClient) Get(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	return c.do(ctx, shelfCall{method: http.MethodGet, path: pathShelfObject, name: name, offset: offset, length: length})
}

func (c *shelfClient) List(ctx context.Context, prefix string) (objects []vault.Object, err error) {
	reply, err := c.do(ctx, shelfCall{method: http.MethodGet, path: pathShelfList, name: prefix})
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(reply, &objects)
	return objects, err
}

func (c *shelfClient) Delete(ctx context.Context, name string) error {
	_, err := c.do(ctx, shelfCall{method: http.MethodDelete, path: pathShelfObject, name: name})
	return err
}

// do asks one master after another, and goes round again if that may help: a lost connection should not cost a whole snapshot.
func (c *shelfClient) do(ctx context.Context, call shelfCall) ([]byte, error) {
	failures := []string{"no master's address is known"}
	for round := 0; round < shelfRounds && len(c.addresses) > 0; round++ {
		if round > 0 && !await.Pause(ctx, time.Duration(round)*shelfPause) {
			return nil, context.Cause(ctx)
		}
		failures = nil
		first := int(c.preferred.Load())
		for n := range c.addresses {
			i := (first + n) % len(c.addresses)
			reply, err := c.ask(ctx, c.addresses[i], call)
			if err != nil && ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			if domain.KindOf(err) != domain.Unavailable {
				c.preferred.Store(int64(i))
				return reply, err
			}
			failures = append(failures, fmt.Sprintf("%s: %v", c.addresses[i], err))
		}
	}
	return nil, domain.Errorf(domain.Unavailable, "no master could serve snapshot store %s (%s)", c.store, strings.Join(failures, "; "))
}

func (c *shelfClient) ask(ctx context.Context, address string, call shelfCall) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, shelfTimeout)
	defer cancel()
	number := func(n int64) []string { return []string{strconv.FormatInt(n, 10)} }
	target := url.URL{Scheme: "https", Host: address, Path: call.path, RawQuery: url.Values{
		"store": {c.store}, "app": {c.order.App}, "operation": {c.order.Operation}, "attempt": number(c.order.Attempt),
		"name": {call.name}, "offset": number(call.offset), "length": number(call.length),
	}.Encode()}
	request, err := http.NewRequestWithContext(ctx, call.method, target.String(), http.NoBody)
	if err != nil {
		return nil, domain.Errorf(domain.Unavailable, "%v", err)
	}
	if call.body != nil && call.length > 0 {
		request.Body, request.ContentLength = io.NopCloser(io.NewSectionReader(call.body, 0, call.length)), call.length
		// Without it, a refusal would cut the connection under the body, and its reason would be lost.
		request.Header.Set("Expect", "100-continue")
	}
	reply, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, domain.Errorf(domain.Unavailable, "%v", err)
	}
	defer reply.Body.Close()
	return readShelfReply(reply, call.name)
}

func readShelfReply(reply *http.Response, name string) ([]byte, error) {
	switch {
	case reply.StatusCode == statusAbsent:
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	case reply.StatusCode == http.StatusOK && reply.ContentLength >= 0:
		data := make([]byte, reply.ContentLength)
		if _, err := io.ReadFull(reply.Body, data); err != nil {
			return nil, domain.Errorf(domain.Unavailable, "read the reply: %v", err)
		}
		return data, nil
	}
	return nil, refusalIn(reply)
}
