package node

import (
	"fmt"

	"serviced/internal/pki"
	"serviced/internal/rpc"
)

// Standing is what a host's data directory says of its place in the cluster. It is zero if the host has not joined.
type Standing struct {
	Directory   rpc.Directory
	Certificate pki.Term
}

// ReadStanding may be called while the agent runs.
func ReadStanding(dataDir string) (Standing, error) {
	var stored identity
	if err := identityFormat.ReadFile(identityPath(dataDir), &stored); err != nil || stored.HostID == "" {
		return Standing{}, err
	}
	var renewed papers
	if papersFormat.ReadFile(papersPath(dataDir), &renewed) == nil && renewed.HostID == stored.HostID {
		stored.Cert = renewed.Cert
	}
	term, err := pki.ReadTerm(stored.Cert)
	if err != nil {
		return Standing{}, fmt.Errorf("cannot read %s: %w", identityPath(dataDir), err)
	}
	return Standing{Directory: stored.Directory, Certificate: term}, nil
}
