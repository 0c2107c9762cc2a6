package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/cli/internal/daemon"
)

const probePatience = 5 * time.Second

func probeCommand() *cli.Command {
	return &cli.Command{
		Name: "probe", ArgsUsage: "[ADDRESS]",
		Usage:       "Exit with 0 if one master or agent is ready",
		Description: "It asks for /readyz at HOST:PORT, by default 127.0.0.1:" + daemon.DefaultPort + ", and needs no credential.",
		Action:      local(probe),
	}
}

func probe(s *session) error {
	address := cmp.Or(s.arg(0), "127.0.0.1:"+daemon.DefaultPort)
	if _, _, err := net.SplitHostPort(address); err != nil {
		return usageErrorf("ADDRESS must be HOST:PORT, not %q", address)
	}
	ctx, cancel := context.WithTimeout(s.ctx, probePatience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, (&url.URL{Scheme: "https", Host: address, Path: "/readyz"}).String(), nil)
	if err != nil {
		return usageErrorf("ADDRESS must be HOST:PORT, not %q", address)
	}
	transport := &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // it sends no secret, and must work where no CA is at hand
	}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("no daemon answers at %s: %w", address, err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the daemon at %s is not ready (%d); its log and 'serviced status' say why", address, reply.StatusCode)
	}
	s.linef("ready")
	return nil
}
