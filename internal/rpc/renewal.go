package rpc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"strings"

	"serviced/domain"
	"serviced/internal/pki"
)

const (
	// renewalName is the name under which masters answer a host whose certificate may have lapsed.
	renewalName = "renew.serviced.internal"
	pathRenew   = "/v1/renew"
)

// Renewal replaces a host's certificate, and the passes of its instances.
type Renewal struct {
	Cert []byte
	// Passes has one for each application that is assigned to the host, by its ID.
	Passes map[string]*domain.Pass `json:",omitempty"`
}

// renewer is a Master that renews hosts' certificates.
type renewer interface {
	Renew(ctx context.Context, hostID string, holder pki.Applicant) (*Renewal, error)
}

// Renew asks for a new certificate, even if the present one has lapsed. The error is NotFound if the cluster has no such host.
func (m *Masters) Renew(ctx context.Context) (*Renewal, error) {
	return callUndated[Renewal](ctx, m, pathRenew)
}

func callUndated[Out any](ctx context.Context, m *Masters, path string) (*Out, error) {
	transport := newTransport(m.tls)
	transport.DisableKeepAlives = true
	config := transport.TLSClientConfig
	config.ServerName, config.InsecureSkipVerify = renewalName, true // VerifyConnection checks it under the masters' own name
	config.VerifyConnection = func(state tls.ConnectionState) error {
		_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: config.RootCAs, DNSName: MasterName})
		return err
	}
	return race(ctx, m, func(ctx context.Context, address string) (*Out, error) {
		return callOne[Out](ctx, transport, address, path, struct{}{})
	})
}

// addRenewal lets a host renew its certificate, or learn that it was removed, whatever the certificate's dates.
func (s *Server) addRenewal(creds *pki.Credentials, master Master) {
	mux := http.NewServeMux()
	mux.Handle("POST "+pathHello, answerUndated(func(ctx context.Context, hostID string, holder pki.Applicant) (*Greeting, error) {
		if err := checkKey(ctx, master, hostID, holder); err != nil {
			return nil, err
		}
		return master.Hello(ctx, hostID)
	}))
	if able, ok := master.(renewer); ok {
		mux.Handle("POST "+pathRenew, answerUndated(able.Renew))
	}
	config := serverTLS(creds, tls.RequireAnyClientCert)
	// Tickets are good under any of the port's names, and one from here must not pass for a proof under another.
	config.SessionTicketsDisabled = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		return creds.VerifyUndated(state.PeerCertificates[0], x509.ExtKeyUsageClientAuth, "")
	}
	s.setRole(renewalName, role{tls: config, handler: mux})
}

func answerUndated[Out any](do func(context.Context, string, pki.Applicant) (*Out, error)) http.HandlerFunc {
	return answer(func(r *http.Request, _ struct{}) (*Out, error) {
		leaf := r.TLS.PeerCertificates[0]
		for _, name := range leaf.DNSNames {
			if hostID, ok := strings.CutSuffix(name, hostSuffix); ok {
				return do(r.Context(), hostID, pki.Holder(leaf))
			}
		}
		return nil, domain.Errorf(domain.Unauthenticated, "this call needs a host's certificate")
	})
}
