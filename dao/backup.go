package dao

import (
	"slices"
	"time"

	"serviced/coordinator"
	"serviced/domain"
)

const credentialsPath = metaDir + "/credentials"

// Credential is the admin token of another cluster, which this one has accepted since it was restored from that one's backup.
type Credential struct {
	Cluster, Hash string
	RestoredAt    time.Time
}

type credentialsRecord struct{ Credentials []Credential }

// applyCredentials accepts none of a record that cannot be read.
func (s *Store) applyCredentials(e *coordinator.Entry) {
	record, fault := decode[credentialsRecord](e.Data)
	if fault != nil {
		record = &credentialsRecord{}
	}
	s.change(TopicAccess, "", func() {
		s.cache.noteFault(credentialsPath, fault)
		s.cache.credentials = versioned[credentialsRecord]{record, e.Version}
	})
}

func (s *Store) credentials() versioned[credentialsRecord] {
	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	return s.cache.credentials
}

// Credentials lists them in the order in which they came.
func (s *Store) Credentials() []Credential {
	if stored := s.credentials(); stored.record != nil {
		return slices.Clone(stored.record.Credentials)
	}
	return nil
}

// SetCredentials replaces them all, provided that nothing at all was changed since they were read.
func (tx *Tx) SetCredentials(credentials []Credential) {
	stored := tx.store.credentials()
	tx.alone = true
	tx.put(node{credentialsPath, stored.version, stored.record != nil}, credentialsRecord{credentials})
}

// AddRemains makes an owner for data whose application is yet to come. It is forgotten unless the same change queues an operation.
func (tx *Tx) AddRemains(appID, deployment, name string, data domain.Data) {
	tx.needAbsent(node{path: child(appsDir, appID)})
	tx.create(remainsDir, appID, remainsRecord{Deployment: deployment, Name: name, Data: data})
}

// StoreKeys are those of a bucket, and blank for a directory.
func (s *Store) StoreKeys(name string) (*S3Keys, error) {
	record, err := s.storeRecord(name)
	if err != nil || !IsBucket(record.Location) {
		return &S3Keys{}, err
	}
	return s.openKeys(record)
}

// ExcludedFromBackups has the volumes of which some use says so.
func (a *App) ExcludedFromBackups() map[string]bool {
	excluded := map[string]bool{}
	for _, s := range a.Services {
		if !slices.ContainsFunc(s.Volumes, func(v domain.Volume) bool { return v.ExcludeFromBackups }) {
			continue
		}
		for index := range max(s.MostInstances(), 1) {
			spec, err := a.Tree.Spec(s.ID, index)
			for i := 0; err == nil && len(spec.Mounts) == len(s.Volumes) && i < len(s.Volumes); i++ {
				excluded[spec.Mounts[i].Name] = excluded[spec.Mounts[i].Name] || s.Volumes[i].ExcludeFromBackups
			}
		}
	}
	return excluded
}
