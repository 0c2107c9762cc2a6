package pki

import (
	"crypto/x509"
	"errors"
	"fmt"
	"time"
)

// Term is the life of a certificate that a cluster's CA issued, by the issuer's clock.
type Term struct{ Issued, Ends time.Time }

// TermOf reads a certificate's term.
func TermOf(cert *x509.Certificate) Term {
	return Term{Issued: cert.NotBefore.Add(backdate), Ends: cert.NotAfter}
}

// ReadTerm is TermOf for a certificate in DER.
func ReadTerm(der []byte) (Term, error) {
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return Term{}, fmt.Errorf("read a certificate: %w", err)
	}
	return TermOf(cert), nil
}

// Life is the term's length.
func (t Term) Life() time.Duration { return t.Ends.Sub(t.Issued) }

// Valid reports whether a peer with that clock accepts the certificate.
func (t Term) Valid(now time.Time) bool {
	return !now.Before(t.Issued.Add(-backdate)) && !now.After(t.Ends)
}

// Due reports whether to renew the certificate, which is after a third of its life.
func (t Term) Due(now time.Time) bool { return !t.Valid(now) || now.Sub(t.Issued) >= t.Life()/3 }

// ExplainDates is for a master's certificate that was refused. Masters renew their own as they show them, so if
// its dates were the cause, a clock is wrong, and the error then says which way. Any other is returned as it is.
func ExplainDates(err error, now time.Time) error {
	invalid, ok := errors.AsType[x509.CertificateInvalidError](err)
	if !ok || invalid.Reason != x509.Expired {
		return err
	}
	const cure = "; set the wrong one right, as with NTP"
	format := func(t time.Time) string { return t.UTC().Format(time.DateOnly) }
	if now.Before(invalid.Cert.NotBefore) {
		return fmt.Errorf("this machine's clock is behind, or the master's is ahead: here it is %s, and the master's certificate was made on %s"+cure,
			format(now), format(TermOf(invalid.Cert).Issued))
	}
	return fmt.Errorf("this machine's clock is ahead, or the master's is behind: here it is %s, and the master's certificate ends on %s"+cure,
		format(now), format(invalid.Cert.NotAfter))
}
