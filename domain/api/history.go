package api

import (
	"time"

	"serviced/domain"
)

// Records is one page of a search of the history.
type Records struct {
	Records []domain.Record
	// Next asks for the next page, as ?after=. It is empty on the last.
	Next string `json:",omitempty"`
	// Warnings say what the answer may lack, such as the records of a master that is down.
	Warnings []string `json:",omitempty"`
}

// HistoryStore is the state of one master's history.
type HistoryStore struct {
	Master string
	// Engine is "sqlite", or the address of Elasticsearch.
	Engine string
	// Problem says what is wrong, if anything is.
	Problem string `json:",omitempty"`
	Size    domain.Bytes
	MaxSize domain.Bytes
	MaxAge  string
	Oldest  time.Time `json:",omitzero"`
	// Buffered waits on the master's disk, which holds at most MaxBuffered.
	Buffered    domain.Bytes
	MaxBuffered domain.Bytes
	// Stuck is set while what is buffered cannot be sent, so that searches lack it.
	Stuck bool `json:",omitempty"`
	// Dropped counts the records that were ever lost for want of room.
	Dropped int64
}

// The number of records on a page of a search.
const (
	DefaultPageRecords = 100
	MaxPageRecords     = 5000
)
