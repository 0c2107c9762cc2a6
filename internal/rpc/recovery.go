package rpc

import (
	"cmp"
	"context"
	"net/http"
	"time"
)

const (
	pathStateCopy = "/v1/state-copy"
	pathPutBack   = "/v1/state-copy/put-back"
)

// Position is how far the coordinator's history has come.
type Position struct {
	Epoch int64
	Edits int32
	Plans int32
}

// Behind reports whether p lacks something of seen. It compares the counters by their difference, which stays right when they wrap.
func (p Position) Behind(seen Position) bool {
	if p.Epoch != seen.Epoch {
		return p.Epoch < seen.Epoch
	}
	return p.Edits-seen.Edits < 0 || p.Plans-seen.Plans < 0
}

// Compare orders positions, by users' changes before leaders'.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Epoch, other.Epoch), cmp.Compare(p.Edits-other.Edits, 0), cmp.Compare(p.Plans-other.Plans, 0))
}

// StateCopy tells of one master's copy of the cluster's state. TakenAt is zero if it has none.
type StateCopy struct {
	Position
	TakenAt time.Time `json:",omitzero"`
	// Seen is the furthest that the master has known the state to come.
	Seen Position
	// Problem says why the copy cannot be read.
	Problem string `json:",omitempty"`
}

// copyKeeper is a Master that keeps a copy of the state.
type copyKeeper interface {
	OwnCopy() StateCopy
	PutBackOwnCopy(ctx context.Context) error
}

func handleRecovery(mux *http.ServeMux, master Master) {
	able, ok := master.(copyKeeper)
	if !ok {
		return
	}
	mux.Handle("POST "+pathStateCopy, answerMaster(func(context.Context, struct{}) (StateCopy, error) { return able.OwnCopy(), nil }))
	mux.Handle("POST "+pathPutBack, answerMaster(func(ctx context.Context, _ struct{}) (struct{}, error) {
		return struct{}{}, able.PutBackOwnCopy(ctx)
	}))
}

// StateCopy asks one master about its copy of the state.
func (p *Peers) StateCopy(ctx context.Context, address string) (StateCopy, error) {
	return askOne[StateCopy](ctx, p.transport, address, pathStateCopy, struct{}{})
}

// PutBack has one master fill ZooKeeper from its copy.
func (p *Peers) PutBack(ctx context.Context, address string) error {
	patient := &Peers{transport: p.transport.Clone()}
	defer patient.Close()
	patient.transport.ResponseHeaderTimeout = 0 // a large cluster takes a while
	_, err := askOne[struct{}](ctx, patient.transport, address, pathPutBack, struct{}{})
	return err
}
