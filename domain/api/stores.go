package api

import "time"

// SnapshotStore is a place for snapshots. No reply ever holds its keys.
type SnapshotStore struct {
	Name     string
	Location string
	// Master names the master whose disk has it, if it is on one's.
	Master    string `json:",omitempty"`
	Endpoint  string `json:",omitempty"`
	Region    string `json:",omitempty"`
	Encrypted bool
	// Current is set in the one that new snapshots go to.
	Current   bool
	Snapshots int
	// Risk says which host it would die with, if any.
	Risk      string `json:",omitempty"`
	CreatedAt time.Time
}

// NewSnapshotStore adds a store.
type NewSnapshotStore struct {
	// Location is an absolute path, or s3://BUCKET/PREFIX.
	Location string
	// Master is the name or ID of the master whose disk has the directory. Without it, all masters must have that mounted.
	Master  string `json:",omitempty"`
	Encrypt bool   `json:",omitempty"`
	// Endpoint is the URL of the S3 server.
	Endpoint string `json:",omitempty"`
	// Region is us-east-1 if it is left out.
	Region string `json:",omitempty"`
	StoreKeys
}

// StoreKeys open a bucket.
type StoreKeys struct {
	AccessKey string `json:",omitempty"`
	SecretKey string `json:",omitempty"`
}
