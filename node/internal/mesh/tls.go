package mesh

import (
	"crypto/tls"
	"crypto/x509"

	"serviced/internal/pki"
)

// Neither end of a handshake reads a clock: with no master to renew certificates, their dates would cut the traffic.
// A server holds its callers to its horizon instead, which moves only when masters answer.

func baseTLS(creds *pki.Credentials, peerUse x509.ExtKeyUsage, peerName string) *tls.Config {
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		DynamicRecordSizingDisabled: true, // small first records serve browsers, and cost us system calls
		VerifyConnection: func(state tls.ConnectionState) error {
			if state.DidResume { // it was checked when the session began
				return nil
			}
			return creds.VerifyUndated(state.PeerCertificates[0], peerUse, peerName)
		},
	}
}

func serverTLS(creds *pki.Credentials) *tls.Config {
	config := baseTLS(creds, x509.ExtKeyUsageClientAuth, "")
	config.ClientAuth = tls.RequireAnyClientCert
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return leafOnly(creds), nil }
	return config
}

func clientTLS(creds *pki.Credentials, serverName string) *tls.Config {
	config := baseTLS(creds, x509.ExtKeyUsageServerAuth, serverName)
	config.ServerName, config.InsecureSkipVerify = serverName, true // VerifyConnection checks it
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return leafOnly(creds), nil }
	return config
}

// leafOnly leaves out the CA, which both ends have.
func leafOnly(creds *pki.Credentials) *tls.Certificate {
	cert := *creds.Certificate()
	cert.Certificate = cert.Certificate[:1]
	return &cert
}
