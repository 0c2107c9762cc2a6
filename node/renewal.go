package node

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"serviced/internal/await"
	"serviced/internal/format"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

const (
	papersFormat format.Version = 1
	// A timer does not follow a clock that jumps, so a certificate's dates are looked at this often.
	maxLookPause  = time.Minute
	maxRenewRetry = 5 * time.Second
)

// papers are a host's newest certificates.
type papers struct {
	HostID string
	rpc.Renewal
	// Horizon is the time by which the gateway judges the dates of its callers' certificates.
	Horizon time.Time
	// Uneven is set while the certificate is newer than the passes, whose renewal must not wait for it.
	Uneven bool `json:",omitempty"`
}

func papersPath(dataDir string) string { return filepath.Join(dataDir, "certificates.json") }

// replaceCert puts the certificate of a new key among a host's papers.
func replaceCert(dataDir, hostID string, cert []byte) error {
	var held papers
	if papersFormat.ReadFile(papersPath(dataDir), &held) != nil || held.HostID != hostID {
		held = papers{HostID: hostID}
	}
	held.Cert, held.Uneven = cert, true
	return papersFormat.WriteFile(papersPath(dataDir), held)
}

// nextHorizon stays a whole renewal behind the masters' time. So however long they were
// away, every other host has most of a renewal's interval to get its new passes.
func nextHorizon(horizon time.Time, old, renewed pki.Term) time.Time {
	switch {
	case renewed.Issued.Before(old.Issued): // a clock was put back, so the past is not to be trusted
		return time.Time{}
	case renewed.Issued.Sub(old.Issued) < old.Life()/4:
		return horizon
	default:
		return old.Issued
	}
}

// renewer keeps a host's certificate and its instances' passes fresh.
type renewer struct {
	path    string
	creds   *pki.Credentials
	masters *rpc.Masters
	use     func(papers)
	log     *slog.Logger
	papers  papers
}

// openRenewer puts the newest papers on disk into use, or else the certificate that the host joined with.
func openRenewer(member *membership, use func(papers)) *renewer {
	r := &renewer{path: papersPath(member.cfg.DataDir), creds: member.creds, masters: member.masters, use: use, log: member.cfg.Log}
	err := papersFormat.ReadFile(r.path, &r.papers)
	if err == nil && r.papers.HostID == member.HostID {
		err = r.creds.Replace(r.papers.Cert)
	}
	if err != nil {
		r.log.Warn("cannot read the host's renewed certificates, so it will ask for others", "error", err)
	}
	if err != nil || r.papers.HostID != member.HostID {
		r.papers = papers{HostID: member.HostID, Renewal: rpc.Renewal{Cert: member.Cert}}
	}
	use(r.papers)
	return r
}

// run renews until ctx ends, and tells trouble how each attempt went.
func (r *renewer) run(ctx context.Context, trouble func(error)) {
	keepRenewed(ctx, func() pki.Term {
		if r.papers.Uneven {
			return pki.Term{} // which is due
		}
		term := r.creds.Term()
		if !term.Due(time.Now()) { // as when the clock has been set right
			trouble(nil)
		}
		return term
	}, func(ctx context.Context) error {
		err := r.renew(ctx)
		if ctx.Err() == nil {
			trouble(err)
		}
		return err
	})
}

func (r *renewer) renew(ctx context.Context) error {
	renewal, err := r.masters.Renew(ctx)
	if err != nil {
		return err
	}
	old := r.creds.Term()
	if err := r.creds.Replace(renewal.Cert); err != nil {
		return err
	}
	term := r.creds.Term()
	r.papers.Renewal, r.papers.Horizon, r.papers.Uneven = *renewal, nextHorizon(r.papers.Horizon, old, term), false
	r.use(r.papers)
	r.log.Info("renewed the host's certificate", "until", term.Ends)
	if err := papersFormat.WriteFile(r.path, r.papers); err != nil {
		r.log.Warn("cannot save the host's new certificate, so it will ask for another at its next start", "error", err)
	}
	return nil
}

func (r *renewer) forget() error { return os.RemoveAll(r.path) }

// keepRenewed calls renew whenever a certificate is due, until ctx ends.
func keepRenewed(ctx context.Context, term func() pki.Term, renew func(context.Context) error) {
	for retry := retryPause; ctx.Err() == nil; {
		if term().Due(time.Now()) && renew(ctx) != nil {
			await.Pause(ctx, retry/2+rand.N(retry/2))
			retry = min(2*retry, maxRenewRetry)
			continue
		}
		retry = retryPause
		await.Pause(ctx, lookPause(term()))
	}
}

func lookPause(term pki.Term) time.Duration {
	return min(max(term.Life()/30, retryPause), maxLookPause)
}
