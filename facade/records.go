package facade

import (
	"context"
	"log/slog"
	"time"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/clip"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

// recordPatience is how long a change waits for its record to reach the disk.
const recordPatience = 2 * time.Second

// Archive is where one master keeps the history.
type Archive interface {
	// Append returns once the records are on this master's disk. One whose ID is known is kept once.
	Append(ctx context.Context, records []domain.Record) error
	Search(ctx context.Context, query domain.Query) ([]domain.Record, error)
	// Shared reports whether it holds the records of all masters that share it.
	Shared() bool
	// Status does no I/O.
	Status() api.HistoryStore
}

// Peers reaches the other masters, by address.
type Peers interface {
	SearchHistory(ctx context.Context, address string, query domain.Query) ([]domain.Record, error)
	HistoryStatus(ctx context.Context, address string) (api.HistoryStore, error)
	CatchUp(ctx context.Context, address string) error
	StateCopy(ctx context.Context, address string) (rpc.StateCopy, error)
	PutBack(ctx context.Context, address string) error
}

var errNoHistory = domain.Errorf(domain.Conflict, "this master keeps no history")

// History is the record of events, changes and instances' output.
type History struct {
	state
	archive Archive // nil if none is kept
	health  *historyHealth
	log     *slog.Logger
}

func newHistory(cfg Config) History {
	h := History{
		state: state{store: cfg.Store, others: cfg.Peers}, archive: cfg.History, log: cfg.Log,
		health: &historyHealth{byMaster: map[string]archiveHealth{}},
	}
	if h.log == nil {
		h.log = slog.New(slog.DiscardHandler)
	}
	return h
}

// Record adds to the history, giving each record an ID and a time if it has none. What it tells of has happened
// by now, so it outlasts a caller who has hung up, and a failure is logged and not returned.
func (h History) Record(ctx context.Context, records ...domain.Record) {
	if h.archive == nil || len(records) == 0 {
		return
	}
	complete, at := make([]domain.Record, len(records)), now()
	for i, record := range records {
		if record.ID == "" {
			record.ID = pki.RandomID(12)
		}
		if record.At.IsZero() {
			record.At = at
		}
		record.Message = clip.Bytes(record.Message, domain.MaxRecordBytes)
		complete[i] = record
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordPatience)
	defer cancel()
	if err := h.archive.Append(ctx, complete); err != nil {
		h.log.Warn("cannot add to the history", "records", len(complete), "first", complete[0].Message, "error", err)
	}
}
