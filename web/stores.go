package web

import (
	"context"
	"errors"
	"net/http"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
)

func storeRoutes(f *facade.Facade) []route {
	return []route{
		{http.MethodGet, "/snapshot-stores", nil, plain(f.Stores.List)},
		{http.MethodPost, "/snapshot-stores/:id", nil, withKeys(f.Stores.Add, "Location, Master, Encrypt, Endpoint, Region, AccessKey and SecretKey")},
		{http.MethodDelete, "/snapshot-stores/:id", nil, byID(f.Stores.Remove)},
		{http.MethodPost, "/snapshot-stores/:id/use", nil, byID(f.Stores.Use)},
		{http.MethodPut, "/snapshot-stores/:id/keys", nil, withKeys(f.Stores.SetKeys, "AccessKey and SecretKey")},
	}
}

// withKeys does not say what is wrong with a body, since that might quote the secret key.
func withKeys[In any](do func(context.Context, string, In) (api.Result, error), fields string) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		in, err := decode[In](r)
		switch {
		case errors.Is(err, errTooLarge):
			return nil, err
		case err != nil:
			return nil, domain.Errorf(domain.Invalid, "the body must be a JSON object with no other fields than %s", fields)
		}
		return do(ctx, r.id(), in)
	}
}
