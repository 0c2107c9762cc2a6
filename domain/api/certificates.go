package api

import "time"

// MaxCertificateFileBytes is the size of the largest file of a CertificateFiles.
const MaxCertificateFileBytes = 128 << 10

// Certificate is one of the operator's, less its key, which no reply ever holds.
type Certificate struct {
	Name string
	// Names are the host names and IP addresses that it covers.
	Names     []string
	Issuer    string
	Expires   time.Time
	UpdatedAt time.Time
}

// CertificateFiles adds a certificate. Both are PEM, and their names are used in errors.
type CertificateFiles struct {
	// Chain holds the certificate and any intermediates.
	Chain Document
	// Key may be left out if Chain holds the key too.
	Key Document `json:",omitzero"`
}
