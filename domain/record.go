package domain

import "time"

// RecordKind is a part of the history.
type RecordKind string

// The kinds of record.
const (
	RecordEvent RecordKind = "event" // something happened in the cluster
	RecordAudit RecordKind = "audit" // someone changed something, or tried to
	RecordLog   RecordKind = "log"   // an instance wrote a line
)

// Level is how much a record matters.
type Level string

// The levels. A line of a log has none.
const (
	LevelInfo    Level = "info"
	LevelWarning Level = "warning"
	LevelError   Level = "error"
)

// MaxRecordBytes is the longest Record.Message. A longer line of a log becomes several records.
const MaxRecordBytes = 16 << 10

// Record is one entry in the history. Records are ordered by At, and then by the bytes of their IDs.
type Record struct {
	// ID is ASCII. A record that is made or sent again has the same ID and At, and is kept once.
	ID    string
	At    time.Time
	Kind  RecordKind
	Level Level `json:",omitempty"`
	// Type is an event's, such as "instance.exited"; an audited action, such as "service.stop";
	// or for a log "stdout", "stderr" or the Type of its LogConfig.
	Type    string `json:",omitempty"`
	Message string

	PoolID    string `json:",omitempty"`
	HostID    string `json:",omitempty"`
	HostName  string `json:",omitempty"`
	AppID     string `json:",omitempty"`
	ServiceID string `json:",omitempty"`
	// Path is the service's, which outlasts the service.
	Path  string `json:",omitempty"`
	Index *int   `json:",omitempty"`
	// File is the log file that a line came from, as the instance names it.
	File string `json:",omitempty"`
	// Actor is who made a change.
	Actor string `json:",omitempty"`
	// Fields are a log file's tags, or the details of an event or a change.
	Fields map[string]string `json:",omitempty"`
}

// Position is a record's place in the order of the history.
type Position struct {
	At time.Time
	ID string
}

// Query picks records. Each field that is set must match, and a list matches by any of its items.
type Query struct {
	Kinds  []RecordKind `json:",omitempty"`
	Levels []Level      `json:",omitempty"`
	Types  []string     `json:",omitempty"`
	// Text holds words and "quoted phrases", each of which the message must hold, in any letter case.
	// One that starts with a minus sign must be absent.
	Text string `json:",omitempty"`
	// Since is the first moment that matches, and Until the first that does not.
	Since      time.Time `json:",omitzero"`
	Until      time.Time `json:",omitzero"`
	PoolIDs    []string  `json:",omitempty"`
	HostIDs    []string  `json:",omitempty"`
	ServiceIDs []string  `json:",omitempty"`
	// Path matches that path and all below it.
	Path  string   `json:",omitempty"`
	Index *int     `json:",omitempty"`
	Files []string `json:",omitempty"`
	Actor string   `json:",omitempty"`

	// OldestFirst reverses the order.
	OldestFirst bool `json:",omitempty"`
	// After leaves out the records up to that place, in the order asked for.
	After *Position `json:",omitempty"`
	Limit int
}
