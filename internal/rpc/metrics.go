package rpc

import (
	"context"
	"crypto/tls"
	"net/http"

	"serviced/internal/pki"
)

const pathMetricsPass = "/v1/metrics-pass" //nolint:gosec // a path, not a password

// MetricsApplication asks for what a host needs to serve its metrics.
type MetricsApplication struct {
	CertRequest []byte
}

// MetricsPass lets a host serve its metrics.
type MetricsPass struct {
	// Cert is for the host's own key, under the name that all agents share: Prometheus checks one name for a whole job.
	Cert      []byte
	TokenHash []byte
}

// metricsIssuer is a Master that lets hosts serve metrics.
type metricsIssuer interface {
	MetricsPass(ctx context.Context, hostID string, application MetricsApplication) (*MetricsPass, error)
}

// MetricsPass fetches the calling host's pass.
func (m *Masters) MetricsPass(ctx context.Context, application MetricsApplication) (*MetricsPass, error) {
	return call[MetricsPass](ctx, m, pathMetricsPass, application)
}

// AddPublic serves those who show no certificate, on a daemon that has no master to do so. A later call replaces an earlier one.
func (s *Server) AddPublic(creds *pki.Credentials, handler http.Handler) {
	s.add("", creds, tls.NoClientCert, handler)
}
