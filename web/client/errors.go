package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"serviced/domain"
)

// silence is the failure of a master that has said nothing for so long.
type silence time.Duration

func (s silence) Error() string { return fmt.Sprintf("no answer within %v", time.Duration(s)) }

// causedError has a kind and words for the operator, and still matches its cause.
type causedError struct {
	error
	cause error
}

func (e causedError) Unwrap() []error { return []error{e.error, e.cause} }

func uncertain(master string, err error) error {
	what, _ := diagnose(err)
	return causedError{cause: err, error: domain.Errorf(domain.Uncertain,
		"the request to %s got no reply (%s), so the change may or may not have been made: look before you repeat it", master, what)}
}

// unanswered says why each master was of no use.
func unanswered(ctx context.Context, masters []string, failed map[string]error) error {
	if err := ctx.Err(); err != nil {
		what, _ := diagnose(err)
		return causedError{cause: err, error: domain.Errorf(domain.Unavailable,
			"%s before a master answered (tried %s)", what, strings.Join(masters, ", "))}
	}
	first := failed[masters[0]]
	differs := func(master string) bool { return failed[master].Error() != first.Error() }
	if domain.KindOf(first) == domain.Unavailable && !slices.ContainsFunc(masters, differs) {
		return first
	}
	var text strings.Builder
	text.WriteString("no master could be used, and nothing was changed:")
	for _, master := range masters {
		what, check := diagnose(failed[master])
		fmt.Fprintf(&text, "\n  %s: %s", master, what)
		if check != "" {
			text.WriteString("; check " + check)
		}
	}
	return &domain.Error{Kind: domain.Unavailable, Message: text.String()}
}

// diagnose words a failure to reach a master, and what to check about it.
func diagnose(err error) (what, check string) {
	const stalled = "that the machine is up, that serviced is not frozen or overloaded, and that no firewall drops the port"
	if _, ok := errors.AsType[*domain.Error](err); ok {
		return err.Error(), ""
	}
	if _, ok := errors.AsType[silence](err); ok {
		return err.Error(), stalled
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "the name does not resolve (" + lookup.Err + ")", "its spelling and this machine's DNS"
	}
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("its certificate is not trusted (%v)", refused.Err),
			"that the address and the CA belong to the same cluster, and that both clocks are right"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "what listens there does not speak TLS", "the port"
	}
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return "interrupted", ""
	case timeout != nil && timeout.Timeout():
		return "time ran out", stalled
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused", "that serviced is running there, and listens on that port"
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return "no route to it", "the address, that the machine is up, and the network between"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return "the connection was closed", "that master's log"
	default:
		return err.Error(), "that master's log, and the network between"
	}
}
