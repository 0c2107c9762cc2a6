package rpc

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"serviced/domain"
	"serviced/internal/pki"
)

// gatekeeper is a Master that knows which hosts are members.
type gatekeeper interface {
	// AdmitHost refuses a host that is not a member. The context that it gives ends once the host stops being one.
	AdmitHost(ctx context.Context, hostID string) (context.Context, context.CancelCauseFunc, error)
}

// keyChecker is a Master that knows when a host's key has been replaced.
type keyChecker interface {
	CheckKey(ctx context.Context, hostID string, holder pki.Applicant) error
}

func checkKey(ctx context.Context, master Master, hostID string, holder pki.Applicant) error {
	if checker, able := master.(keyChecker); able {
		return checker.CheckKey(ctx, hostID, holder)
	}
	return nil
}

// membersOnly stands before all of a master's calls, so that none can forget that a certificate outlasts its host's removal.
func membersOnly(master Master, calls http.Handler) http.Handler {
	keeper, able := master.(gatekeeper)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == pathJoinHost || r.URL.Path == pathJoinMaster || provenMaster(r) {
			calls.ServeHTTP(w, r)
			return
		}
		hostID, err := provenHost(r)
		if err == nil {
			err = checkKey(r.Context(), master, hostID, pki.Holder(r.TLS.VerifiedChains[0][0]))
		}
		if err != nil {
			writeError(w, err)
			return
		}
		// A hello is how a host learns that it was removed.
		if able && r.URL.Path != pathHello {
			ctx, end, err := keeper.AdmitHost(r.Context(), hostID)
			if err != nil {
				writeError(w, err)
				return
			}
			defer end(nil)
			r = r.WithContext(ctx)
		}
		calls.ServeHTTP(w, r)
	})
}

// mastersOnly stands before an agent's calls.
func mastersOnly(calls http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !provenMaster(r) {
			writeError(w, errNotMaster)
			return
		}
		calls.ServeHTTP(w, r)
	})
}

var errNotMaster = domain.Errorf(domain.Unauthenticated, "this call needs a master's certificate")

func provenMaster(r *http.Request) bool { return slices.Contains(provenNames(r), MasterName) }

func provenHost(r *http.Request) (string, error) {
	for _, name := range provenNames(r) {
		if hostID, ok := strings.CutSuffix(name, hostSuffix); ok {
			return hostID, nil
		}
	}
	return "", domain.Errorf(domain.Unauthenticated, "this call needs a host's certificate")
}

func provenNames(r *http.Request) []string {
	if len(r.TLS.VerifiedChains) == 0 {
		return nil
	}
	return r.TLS.VerifiedChains[0][0].DNSNames
}
