package zookeeper

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"
)

// The first two bytes of a TLS alert.
const tlsAlert, tlsMajorVersion = 21, 3

var errWantsTLS = errors.New("that port takes only TLS: give --zk-ca the CA of the servers' certificates")

// secureConn is TLS that makes its handshake at the first write, and can then say why that failed.
type secureConn struct {
	*tls.Conn
	host string
	// asked is set if the server wanted a client certificate, and shown if it got one.
	asked, shown bool
}

func newSecureConn(conn net.Conn, settings *tls.Config, host string) *secureConn {
	c, config := &secureConn{host: host}, settings.Clone()
	config.ServerName = host
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if c.asked, c.shown = true, len(settings.Certificates) > 0; c.shown {
			return &settings.Certificates[0], nil
		}
		return &tls.Certificate{}, nil
	}
	c.Conn = tls.Client(conn, config)
	return c
}

// Close sends no alert, for which it could wait seconds on a frozen server.
func (c *secureConn) Close() error { return c.NetConn().Close() }

// Expiries says when each certificate that the newest connection relied on ends, by words that name it.
func (b *Backend) Expiries() map[string]time.Time {
	if last := b.expiries.Load(); last != nil {
		return *last
	}
	return nil
}

func (c *secureConn) expiries(settings *tls.Config) map[string]time.Time {
	ends := map[string]time.Time{}
	if c.shown && settings.Certificates[0].Leaf != nil {
		ends["the certificate in --zk-cert"] = settings.Certificates[0].Leaf.NotAfter
	}
	if chains := c.ConnectionState().VerifiedChains; len(chains) > 0 {
		ends["the certificate of the server at "+c.host] = chains[0][0].NotAfter
		for _, authority := range chains[0][1:] {
			ends[fmt.Sprintf("the certificate of the CA %q", authority.Subject)] = authority.NotAfter
		}
	}
	return ends
}

// explain words a failure to open a session.
func (c *secureConn) explain(err error) error {
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return explainCertificate(refused, c.host)
	}
	failure, _ := errors.AsType[*net.OpError](err)
	alerted, hungUp := failure != nil && failure.Op == "remote error", errors.Is(err, errHungUp)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	// A server refuses a client's certificate during the handshake, or under TLS 1.3 by an alert after it.
	refusedUs := c.asked && (alerted || hungUp && !c.ConnectionState().HandshakeComplete)
	switch {
	case notTLS:
		return errors.New("what answers there does not speak TLS: give --zk the servers' secureClientPort")
	case refusedUs && !c.shown:
		return errors.New("it demands a client certificate: give one with --zk-cert and --zk-key")
	case refusedUs:
		return errors.New("it refuses the certificate in --zk-cert: check that it is in date, allows client authentication, and has its CA in the servers' ssl.trustStore")
	case hungUp && !c.ConnectionState().HandshakeComplete:
		return errors.New("it hung up on TLS: either that port is the plain clientPort, and --zk needs the secureClientPort, or the server has no quorum")
	default:
		return err
	}
}

func explainCertificate(refused *tls.CertificateVerificationError, host string) error {
	leaf := refused.UnverifiedCertificates[0]
	if _, ok := errors.AsType[x509.UnknownAuthorityError](refused.Err); ok {
		return fmt.Errorf("its certificate is from %q, which is not the CA in --zk-ca", leaf.Issuer)
	}
	if _, ok := errors.AsType[x509.HostnameError](refused.Err); ok {
		return fmt.Errorf("its certificate is not for %s, but for the names %v and addresses %v: use one of those in --zk", host, leaf.DNSNames, leaf.IPAddresses)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](refused.Err); ok && invalid.Reason == x509.Expired {
		return fmt.Errorf("the certificate of %q is good only from %s to %s: renew it, or set this machine's clock right",
			invalid.Cert.Subject, invalid.Cert.NotBefore.Format(time.DateOnly), invalid.Cert.NotAfter.Format(time.DateOnly))
	}
	return refused
}

func explainPlain(err error) error {
	if errors.Is(err, errHungUp) {
		return fmt.Errorf("%w; or that port takes only TLS, which needs --zk-ca", err)
	}
	return err
}
