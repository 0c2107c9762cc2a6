package api

import "serviced/domain"

// Operation is long work on an application's data.
type Operation struct {
	domain.Operation
	AppID string
	App   string // its deployment and name
	// Behind is the ID of the operation that is under way, while this one waits for its turn.
	Behind string `json:",omitempty"`
}
