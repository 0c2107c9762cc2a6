package domain

import "time"

// SnapshotPolicy says when an application's snapshots are taken, and how long they are kept. Only its root has one.
type SnapshotPolicy struct {
	// Schedule is five fields of cron in UTC, or a word such as @daily or "@every 6h". CRON_TZ=ZONE may come first.
	Schedule string `json:",omitempty"`
	// Keep is how many scheduled snapshots are kept.
	Keep int `json:",omitempty"`
	// TTL is how long a snapshot is kept, as 12h or 30d; 0 is for ever.
	TTL string `json:",omitempty"`
}

// Snapshot is one moment of an application, wholly stored.
type Snapshot struct {
	// ID is APP_YYYYMMDD_HHMMSS.mmm, in UTC.
	ID          string
	Description string `json:",omitempty"`
	// Tags keep it from expiring. Each names one snapshot of its application.
	Tags    []string `json:",omitempty"`
	Origin  Origin
	TakenAt time.Time
	// ImportedAt is when it was read from a backup, if it was. Its age counts from then.
	ImportedAt time.Time `json:",omitzero"`
	// Expires is a time to live that was given for this one, in place of its application's policy.
	Expires time.Time `json:",omitzero"`
	Store   string
	// Size is that of its files, and Added what it added to the store.
	Size, Added Bytes
	// PauseMillis is how long the application was paused.
	PauseMillis int64 `json:",omitempty"`
	// Missing names the volumes that it lacks because their hosts were gone.
	Missing []string `json:",omitempty"`
	// Damage is what the last verification found wrong.
	Damage     string    `json:",omitempty"`
	VerifiedAt time.Time `json:",omitzero"`
}

// SnapshotID names a snapshot.
func SnapshotID(appID string, at time.Time) string {
	return appID + "_" + at.UTC().Format("20060102_150405.000")
}

// Origin is why a snapshot was taken.
type Origin string

// The origins.
const (
	OriginRequest  Origin = "request"
	OriginSchedule Origin = "schedule"
	OriginApply    Origin = "apply"
	OriginScript   Origin = "script"   // what a failed script goes back to
	OriginRollback Origin = "rollback" // the state that a rollback replaced
	OriginBackup   Origin = "backup"
	OriginRestore  Origin = "restore" // read from a backup
)

// SnapshotStore is a place for snapshots: a directory, or a bucket.
type SnapshotStore struct {
	Name string
	// Location is an absolute path, or s3://BUCKET/PREFIX.
	Location string
	// MasterID is the master whose disk has the directory. It is empty if all masters have it mounted.
	MasterID  string `json:",omitempty"`
	Endpoint  string `json:",omitempty"`
	Region    string `json:",omitempty"`
	Encrypted bool   `json:",omitempty"`
	// Mark is what a file in it says, by which it is told from an empty mount point.
	Mark      string
	CreatedAt time.Time
}

// Operation is long work on an application's data. Each application has one under way at a time, and a new leader takes it up.
type Operation struct {
	ID   string
	Kind OperationKind
	// Snapshot is the one to verify or go back to, or once it has been taken, the new one.
	Snapshot string `json:",omitempty"`
	// These describe a snapshot to take.
	Description string        `json:",omitempty"`
	Tag         string        `json:",omitempty"`
	Origin      Origin        `json:",omitempty"`
	TTL         time.Duration `json:",omitempty"`
	// Volumes are those to move or restore, by name.
	Volumes []string `json:",omitempty"`
	// Spare is the Generation of the spare copy that a restore makes live, in place of reading a snapshot.
	Spare *int64 `json:",omitempty"`
	// ToHost is where they go, or in a rollback those whose hosts are gone. If it is empty, the leader chooses.
	ToHost string `json:",omitempty"`
	// Unsaved lets a rollback go on although the state that it replaces cannot be saved.
	Unsaved bool `json:",omitempty"`

	State    OperationState
	Progress Progress `json:",omitzero"`
	// Saved is the snapshot of the state that a rollback replaced.
	Saved    string   `json:",omitempty"`
	Warnings []string `json:",omitempty"`
	// Error says why it failed, and what state that leaves.
	Error    string `json:",omitempty"`
	AskedAt  time.Time
	EndedAt  time.Time `json:",omitzero"`
	Canceled bool      `json:",omitempty"` // an operator has asked for it to be undone
}

// OperationKind is what an operation does.
type OperationKind string

// The kinds of operation.
const (
	OperationSnapshot OperationKind = "snapshot"
	OperationRollback OperationKind = "rollback"
	// OperationRestore is a rollback of some volumes only, which leaves definitions and images as they are.
	OperationRestore OperationKind = "restore"
	OperationMove    OperationKind = "move"
	OperationVerify  OperationKind = "verify"
	// OperationReclaim frees the space of snapshots that were removed.
	OperationReclaim OperationKind = "reclaim"
	// OperationBackup takes a snapshot, and then keeps the store as it is while a master reads it.
	OperationBackup OperationKind = "backup"
	// OperationImport keeps the store as it is while a master writes a backup's snapshot into it.
	OperationImport OperationKind = "import"
)

// OperationState is where an operation stands.
type OperationState string

// The states of an operation.
const (
	OperationQueued    OperationState = "queued"
	OperationRunning   OperationState = "running"
	OperationSucceeded OperationState = "succeeded"
	OperationFailed    OperationState = "failed"
)

// Ended reports whether the operation has an outcome.
func (o *Operation) Ended() bool { return o.State == OperationSucceeded || o.State == OperationFailed }

// Progress is how far a step of long work has come. Total is 0 while it is unknown.
type Progress struct {
	Step        string `json:",omitempty"`
	Done, Total Bytes  `json:",omitempty"`
	// Waiting says what the step waits for, if it does.
	Waiting string `json:",omitempty"`
}
