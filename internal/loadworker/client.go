package loadworker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"serviced/internal/workerapi"
)

// callPatience is how long the supervisor may take over a call, beyond its wait for orders.
const callPatience = 15 * time.Second

// supervisor is the worker's end of the protocol. The supervisor hides outages, so no call is repeated.
type supervisor struct {
	url, token string
	client     *http.Client
}

func newSupervisor(url, token string) *supervisor {
	return &supervisor{url: url, token: token, client: &http.Client{
		Transport: &http.Transport{MaxIdleConnsPerHost: 8}, // with no proxy
		Timeout:   workerapi.OrdersWait + callPatience,
	}}
}

func (s *supervisor) register(ctx context.Context) error {
	return s.call(ctx, http.MethodPost, workerapi.RegisterPath, nil, nil)
}

func (s *supervisor) orders(ctx context.Context, after int) ([]workerapi.Order, error) {
	var reply workerapi.Orders
	err := s.call(ctx, http.MethodGet, workerapi.OrdersPath+"?"+workerapi.AfterQuery+"="+strconv.Itoa(after), nil, &reply)
	return reply.Orders, err
}

// report posts metrics or a finish. It goes through even while the worker is ending.
func (s *supervisor) report(ctx context.Context, path string, body any) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callPatience)
	defer cancel()
	return s.call(ctx, http.MethodPost, path, body, nil)
}

func (s *supervisor) call(ctx context.Context, method, path string, body, reply any) error {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return fmt.Errorf("encode the call %s: %w", path, err)
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, &encoded)
	if err != nil {
		return fmt.Errorf("call the supervisor: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return fmt.Errorf("call the supervisor: %w", err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
	case response.StatusCode >= http.StatusBadRequest:
		var failure workerapi.Failure
		_ = json.Unmarshal(content, &failure) // the status says enough without it
		return fmt.Errorf("the supervisor answered %s with %s: %s", path, response.Status, failure.Error)
	case reply != nil:
		err = json.Unmarshal(content, reply)
	}
	if err != nil {
		return fmt.Errorf("read the supervisor's reply to %s: %w", path, err)
	}
	return nil
}
