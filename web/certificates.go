package web

import (
	"context"
	"errors"

	"serviced/domain"
	"serviced/domain/api"
)

// addCertificate does not say what is wrong with a body, since that might quote the key.
func addCertificate(add func(context.Context, string, api.CertificateFiles) (api.Result, error)) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		files, err := decode[api.CertificateFiles](r)
		switch {
		case errors.Is(err, errTooLarge):
			return nil, err
		case err != nil:
			return nil, domain.Errorf(domain.Invalid, `the body must be {"Chain": {"Content": TEXT}, "Key": {"Content": TEXT}}, with each PEM file in base64`)
		}
		return add(ctx, r.id(), files)
	}
}
