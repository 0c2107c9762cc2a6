package api

import (
	"io/fs"
	"time"

	"serviced/domain"
)

// BackupFile is an archive in a master's own directory.
type BackupFile struct {
	Path       string
	Size       domain.Bytes
	Mode       fs.FileMode
	ModTime    time.Time
	Unfinished bool
}

// BackupRoom compares a backup's estimate with the room in a master's own directory.
type BackupRoom struct {
	Dir          string
	Needed, Free domain.Bytes
}
