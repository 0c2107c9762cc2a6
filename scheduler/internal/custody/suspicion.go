package custody

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/vault"
)

const (
	// inquiry describes the verification that follows a failure on damage. inquiryRest keeps a failure that recurs from reading the stores without end.
	inquiry     = "an operation has met damage"
	inquiryRest = time.Hour
)

// queueProof has a snapshot verified if spares wait for that. The task that has just ended has left room in the queue.
func queueProof(e *edit, id string) error {
	if id == "" || !slices.ContainsFunc(e.data.Spares, func(s domain.SpareCopy) bool { return s.SavedAs == id }) {
		return nil
	}
	_, err := e.agenda.Add(domain.Operation{Kind: domain.OperationVerify, Snapshot: id, Description: "before the copies that it holds are deleted"}, time.Now().UTC())
	return err
}

// settleSpares dooms the copies that a snapshot, just verified, holds. If it is damaged, they are left to the operator.
func settleSpares(data *domain.Data, verified *domain.Snapshot) {
	for i := range data.Spares {
		switch spare := &data.Spares[i]; {
		case spare.SavedAs != verified.ID:
		case verified.Damage == "":
			spare.SavedAs, spare.Doomed, spare.Why = "", true, "replaced, and saved as "+verified.ID
		default:
			spare.SavedAs, spare.Why = "", fmt.Sprintf("replaced, and kept because snapshot %s, which was to hold it, is damaged", verified.ID)
		}
	}
}

// metDamage reports whether an operation that reads a store failed on damage there. Of a host's error only the text arrives.
func metDamage(kind domain.OperationKind, cause error) bool {
	reads := kind == domain.OperationRollback || kind == domain.OperationRestore || kind == domain.OperationMove
	return reads && strings.Contains(cause.Error(), vault.ErrDamaged.Error())
}

// inquiryDue reports whether there are snapshots to verify, and that is neither queued nor was lately done for the same reason.
func inquiryDue(e *edit, now time.Time) bool {
	queued := slices.ContainsFunc(e.agenda.Queue, func(t dao.Task) bool { return t.Kind == domain.OperationVerify && t.Snapshot == "" })
	recent := slices.ContainsFunc(e.agenda.Ended, func(op domain.Operation) bool {
		return op.Kind == domain.OperationVerify && op.Description == inquiry && now.Sub(op.EndedAt).Abs() < inquiryRest
	})
	return len(e.catalog.Snapshots) > 0 && !queued && !recent
}
