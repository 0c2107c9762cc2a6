package pki

import (
	"crypto/x509"
	"encoding/hex"
)

// MetricsToken is the credential that opens every daemon's metrics. It tells nothing of the key, or of any other credential.
func (k Key) MetricsToken() string { return hex.EncodeToString(k.mac("metrics token", nil)) }

// IssueToServer certifies an applicant for serving only, so that the certificate opens nothing.
func (ca CA) IssueToServer(to Applicant, name string) ([]byte, error) {
	return ca.issue(to, []string{name}, x509.ExtKeyUsageServerAuth)
}
