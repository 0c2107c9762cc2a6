package legacy

import (
	"io/fs"
	"path/filepath"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

// Backup is a row of /backup/list.
type Backup struct {
	Name, FullPath string
	Size           domain.Bytes
	Mode           fs.FileMode
	ModTime        time.Time
	InProgress     bool
}

// NewBackup converts a file.
func NewBackup(f api.BackupFile) Backup {
	return Backup{Name: filepath.Base(f.Path), FullPath: f.Path, Size: f.Size, Mode: f.Mode, ModTime: f.ModTime, InProgress: f.Unfinished}
}

// BackupCheck is the reply of /backup/check.
type BackupCheck struct {
	AllowBackup                                  bool
	EstimatedBytes, AvailableBytes               domain.Bytes
	EstimatedString, AvailableString, BackupPath string
}

// NewBackupCheck converts an estimate.
func NewBackupCheck(room api.BackupRoom) BackupCheck {
	return BackupCheck{
		AllowBackup: room.Needed <= room.Free, EstimatedBytes: room.Needed, AvailableBytes: room.Free,
		EstimatedString: room.Needed.String(), AvailableString: room.Free.String(), BackupPath: room.Dir,
	}
}

// Storage is a row of /storage: a disk that holds volumes.
type Storage struct {
	Name   string
	Status struct {
		Driver     string
		DriverData map[string]string
		UsageData  []figure
	}
}

type figure struct {
	Label, Type string
	Value       domain.Bytes
}

// NewStorage converts a disk.
func NewStorage(d api.Disk) Storage {
	s := Storage{Name: d.HostName + ":" + d.Path}
	s.Status.Driver = "local"
	if d.Shared {
		s.Status.Driver = "shared"
	}
	s.Status.DriverData = map[string]string{"HostID": d.HostID, "Path": d.Path}
	s.Status.UsageData = []figure{{s.Name, "Total", d.Size}, {s.Name, "Used", d.Size - d.Free}, {s.Name, "Available", d.Free}}
	return s
}
