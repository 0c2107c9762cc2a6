package daemon

import (
	"context"
	"time"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/await"
)

const certificateRetry = time.Second

// addCertificate does what `cert add` would, once the coordinator can be reached. Each master has a name of its own for
// it, so that a renewal replaces the last, and masters with different files do not undo each other.
func (m *master) addCertificate(ctx context.Context, files api.CertificateFiles) {
	name := "master-" + m.state.ID
	for {
		result, err := m.facade.Certificates.Add(ctx, name, files)
		if kind := domain.KindOf(err); kind == domain.Unavailable || kind == domain.Uncertain || err != nil && ctx.Err() != nil {
			if await.Pause(ctx, certificateRetry) {
				continue
			}
			return
		}
		if err != nil {
			m.Log.Error("cannot add the certificate of --cert-file", "error", err)
		}
		for _, warning := range result.Warnings {
			m.Log.Warn(warning)
		}
		if len(result.IDs) > 0 {
			m.facade.History.Record(ctx, domain.Record{
				Kind: domain.RecordAudit, Type: "certificate.add", Level: domain.LevelInfo, Actor: "master " + m.Name,
				Message: "added certificate " + name + " from " + files.Chain.Name,
			})
		}
		return
	}
}
