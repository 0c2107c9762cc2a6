package dao

import (
	"fmt"

	"serviced/domain"
)

// SealServices gives an application's services as a snapshot's manifest holds them: compressed, and sealed under the cluster key.
func (s *Store) SealServices(services []domain.Service) ([]byte, error) {
	b, err := s.blobs.pack(revisionRecord{Services: services})
	if err != nil {
		return nil, fmt.Errorf("seal the application's services: %w", err)
	}
	return b.sealed, nil
}

// OpenServices undoes SealServices. The result is in tree order, so the root comes first.
func (s *Store) OpenServices(sealed []byte) ([]domain.Service, error) {
	record, err := unpack[revisionRecord](s.blobs, sealed)
	if err != nil {
		return nil, fmt.Errorf("cannot read the snapshot's services, which only the cluster that took it can: %w", err)
	}
	revision := newRevision("", record.Services)
	if len(revision.Services) == 0 {
		return nil, fmt.Errorf("none of the snapshot's %d services is a root", len(record.Services))
	}
	return revision.CopyServices(), nil
}
