package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
)

// ClientTLS is how to reach servers that have an operator's certificates. All are PEM. Its zero value means no TLS.
type ClientTLS struct {
	CA string `json:",omitempty"`
	// Cert and Key are empty if the servers ask for none.
	Cert string `json:",omitempty"`
	Key  string `json:",omitempty"`
}

// ReadAuthorities gives the certificates in a PEM file, and leaves out anything else in it, such as a key.
func ReadAuthorities(file string, data []byte) (string, error) {
	certs, err := readChain(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	var clean bytes.Buffer
	for _, cert := range certs {
		clean.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw}))
	}
	return clean.String(), nil
}

// Config is nil for the zero value. It trusts only the CA, and not the system's.
func (c ClientTLS) Config() (*tls.Config, error) {
	if c == (ClientTLS{}) {
		return nil, nil
	}
	authorities, err := readChain([]byte(c.CA))
	if err != nil {
		return nil, fmt.Errorf("the CA: %w", err)
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	for _, authority := range authorities {
		config.RootCAs.AddCert(authority)
	}
	if c.Cert != "" {
		pair, err := tls.X509KeyPair([]byte(c.Cert), []byte(c.Key))
		if err != nil {
			return nil, fmt.Errorf("the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
