package web

import (
	"net/http"
	"strings"

	"serviced/domain"
)

// identify tells who sent a request. Public routes do not call it.
func (s *server) identify(r *http.Request) (domain.Caller, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return domain.Caller{}, domain.Errorf(domain.Unauthenticated,
			"send the header 'Authorization: Bearer TOKEN', with the SERVICED_TOKEN of a master's admin.conf")
	}
	if err := s.authenticate(token); err != nil {
		return domain.Caller{}, err
	}
	return domain.Caller{Token: "admin", Rights: domain.Rights{Role: domain.RoleAdmin}}, nil
}
