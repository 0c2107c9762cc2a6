package api

import "time"

// NewHost records a host before its machine joins.
type NewHost struct {
	// Address is the HOST:PORT of its daemon.
	Address  string
	PoolID   string
	RAMLimit string `json:",omitempty"`
	// NATAddress is the HOST:PORT at which other machines reach it, if that is not its own.
	NATAddress string `json:",omitempty"`
	// TTLSeconds is the life of the key file: a day by default.
	TTLSeconds int64 `json:",omitempty"`
}

// KeyReset asks for a host's next key file.
type KeyReset struct {
	// NATAddress replaces the host's from when the file is used. An empty one removes it.
	NATAddress *string `json:",omitempty"`
	TTLSeconds int64   `json:",omitempty"`
}

// HostKeyFile lets one machine join as one host, once.
type HostKeyFile struct {
	HostID string
	// Address is where the host's daemon is reached.
	Address string
	// Content is what `serviced host register` takes. It is secret.
	Content string
	// Joined is set if the host had joined already. Content then only names it, and never expires.
	Joined   bool      `json:",omitempty"`
	Expires  time.Time `json:",omitzero"`
	Warnings []string  `json:",omitempty"`
}

// HostKey is the key by which masters know a host. Both forms are empty until it has registered.
type HostKey struct {
	HostID string
	// PublicKey is in PEM.
	PublicKey string
	// Fingerprint is the SHA-256 of the key's DER.
	Fingerprint string
}
