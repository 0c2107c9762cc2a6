package api

import (
	"time"

	"serviced/domain"
)

// RecoveryKeyHeader carries the key of an archive that does not hold it.
const RecoveryKeyHeader = "Serviced-Recovery-Key"

// Backup asks for an archive of the whole cluster.
type Backup struct {
	// Exclude names volumes, or paths in them as VOLUME/PATH, of every application.
	Exclude []string `json:",omitempty"`
	// IncludeKey puts the recovery key in the archive, which the caller must then encrypt.
	IncludeKey bool `json:",omitempty"`
}

// BackupEstimate is what a backup would hold.
type BackupEstimate struct {
	Apps, Volumes, Images int
	// Size is that of the volumes as last measured, before compression and without the images.
	Size     domain.Bytes
	Warnings []string `json:",omitempty"`
}

// Restore says how an archive is to be restored.
type Restore struct {
	RecoveryKey   string
	ForceRestart  bool
	NoCredentials bool
}

// BackupEvent is a line of the reply to a backup or a restore. The last has End or Error.
type BackupEvent struct {
	Progress domain.Progress `json:",omitzero"`
	Warning  string          `json:",omitempty"`
	Note     string          `json:",omitempty"`
	// Archive comes once, before the first Data.
	Archive *BackupArchive `json:",omitempty"`
	// Data is how many bytes of the archive follow this line, as they are.
	Data  int64         `json:",omitempty"`
	End   bool          `json:",omitempty"`
	Error *domain.Error `json:",omitempty"`
}

// BackupArchive describes the archive that is about to be sent.
type BackupArchive struct {
	TakenAt time.Time
	// Size is that of its volumes and images, before compression.
	Size        domain.Bytes
	RecoveryKey string
}

// BackupForm asks for an archive as a browser's download.
type BackupForm struct {
	// Key is the session's, which a form cannot send as a header.
	Key        string `json:"key,omitempty"`
	Passphrase string `json:"passphrase"`
}
