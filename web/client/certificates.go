package client

import (
	"context"
	"net/http"

	"serviced/domain/api"
)

// Certificates lists the operator's certificates, without their keys.
func (c *Client) Certificates(ctx context.Context) ([]api.Certificate, error) {
	return get[[]api.Certificate](ctx, c, "certificates")
}

// AddCertificate stores a certificate, in place of any other of that name.
func (c *Client) AddCertificate(ctx context.Context, name string, files api.CertificateFiles) (api.Result, error) {
	return c.change(ctx, http.MethodPut, files, "certificates", name)
}

// RemoveCertificate removes a certificate.
func (c *Client) RemoveCertificate(ctx context.Context, name string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "certificates", name)
}
