package supervisor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"serviced/domain"
)

const maxRedirects = 5

// probe tries a health check once. It is not for the loop.
func (s *supervisor) probe(ctx context.Context, check domain.HealthCheck) outcome {
	var o outcome
	switch {
	case check.HTTP != "":
		o = probeHTTP(ctx, check.HTTP)
	case check.TCP != "":
		o = probeTCP(ctx, check.TCP)
	case len(check.Exec) > 0:
		return s.perform(ctx, task{argv: check.Exec, tidy: true})
	default:
		return s.perform(ctx, task{argv: script(check.Script), tidy: true})
	}
	o.detail = s.quoter.Quote(o.detail) // an error may repeat what the server sent
	return o
}

// dial uses Go's resolver, since the C library's would load modules from the image.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	return (&net.Dialer{Resolver: &net.Resolver{PreferGo: true}}).DialContext(ctx, network, address)
}

func probeTCP(ctx context.Context, address string) outcome {
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort("localhost", address)
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return outcome{code: 1, what: "no connection", detail: err.Error()}
	}
	_ = conn.Close()
	return outcome{}
}

func probeHTTP(ctx context.Context, address string) outcome {
	status, err := get(ctx, address)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // the URL may hold a password
	}
	switch {
	case err != nil:
		return outcome{code: 1, what: "no answer", detail: err.Error()}
	case status >= http.StatusBadRequest:
		return outcome{code: 1, what: fmt.Sprint("HTTP status ", status)}
	default:
		return outcome{}
	}
}

func get(ctx context.Context, address string) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("User-Agent", "serviced-health-check")
	client := &http.Client{
		Transport: &http.Transport{
			DialContext: dial, DisableKeepAlives: true, MaxResponseHeaderBytes: 1 << 20,
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // no certificate names localhost
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			switch {
			case next.URL.Host != request.URL.Host:
				return http.ErrUseLastResponse
			case len(via) > maxRedirects:
				return errors.New("too many redirects")
			default:
				return nil
			}
		},
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return response.StatusCode, nil
}
