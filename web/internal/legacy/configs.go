package legacy

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	"serviced/domain"
)

// FileName is a row of the list of a service's files. Its ID is the service's, a dot and the file's key.
type FileName struct{ ID, Filename string }

func fileKey(label string) string {
	sum := sha256.Sum256([]byte(label))
	return hex.EncodeToString(sum[:8])
}

// FileNames lists a service's files.
func FileNames(s *domain.Service) []FileName {
	return Map(slices.Sorted(maps.Keys(s.ConfigFiles)), func(label string) FileName {
		return FileName{s.ID + "." + fileKey(label), s.ConfigFiles[label].Filename}
	})
}

// FindFile gives the file that has a key, and its label.
func FindFile(s *domain.Service, key string) (File, string, error) {
	for label, file := range s.ConfigFiles {
		if fileKey(label) == key {
			return File(file), label, nil
		}
	}
	return File{}, "", domain.Errorf(domain.NotFound, "%s has no such file; see GET /api/v2/services/%s/serviceconfigs", s.Name, s.ID)
}

// Add gives a service the file.
func (f File) Add(s *domain.Service) error {
	for label, file := range s.ConfigFiles {
		if label == f.Filename || file.Filename == f.Filename {
			return domain.Errorf(domain.Conflict, "%s has the file %s already; change it by PUT /api/v2/serviceconfigs/%s.%s", s.Name, f.Filename, s.ID, fileKey(label))
		}
	}
	return f.put(s, f.Filename)
}

// Replace puts the file in the place of the one that has a key.
func (f File) Replace(s *domain.Service, key string) error {
	_, label, err := FindFile(s, key)
	if err != nil {
		return err
	}
	return f.put(s, label)
}

func (f File) put(s *domain.Service, label string) error {
	if f.Filename == "" {
		return invalid("the file needs a Filename")
	}
	files := map[string]domain.ConfigFile{}
	maps.Copy(files, s.ConfigFiles)
	files[label], s.ConfigFiles = domain.ConfigFile(f), files
	return nil
}

// RemoveFile takes away the file that has a key.
func RemoveFile(s *domain.Service, key string) error {
	_, label, err := FindFile(s, key)
	if err != nil {
		return err
	}
	s.ConfigFiles = maps.Clone(s.ConfigFiles)
	delete(s.ConfigFiles, label)
	return nil
}
