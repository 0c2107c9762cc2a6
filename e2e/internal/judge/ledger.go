package judge

import "fmt"

// A Ledger is what is known of a list that two services on two hosts each keep.
type Ledger struct {
	// Least and Most bound how many entries it has. Sum is a checksum of some of the first, which is compared as it is.
	Least, Most int
	Sum         string
}

// OneMoment judges a rollback to a snapshot of a ledger. Afterwards the writer started on
// so many entries, had that checksum, and did or did not agree with the other service.
func OneMoment(snapshot Ledger, found int, sum string, agrees bool) (violations []string) {
	if !agrees {
		violations = append(violations, "after a rollback, two volumes hold different moments")
	}
	if found < snapshot.Least || found > snapshot.Most {
		violations = append(violations, fmt.Sprintf("a rollback brought back %d entries, not %d to %d", found, snapshot.Least, snapshot.Most))
	}
	if sum != snapshot.Sum {
		violations = append(violations, "a rollback brought back other entries than were saved")
	}
	return violations
}
