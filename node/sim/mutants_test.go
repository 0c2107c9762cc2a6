//go:build sim

package sim

import (
	"crypto/rand"
	"os"
	"testing"

	"serviced/coordinator"
)

// without reports whether a test has taken a safeguard out. scripts/sim gives the product's packages the same function.
func without(name string) bool { return os.Getenv("SERVICED_SIM_WITHOUT") == name }

func TestTheChecksCatchWhatIsTakenOut(t *testing.T) {
	needPatches(t)
	for safeguard, promise := range map[string]string{
		"term-check": fencesLeaders, // leaders' writes do not check their term
		"lease":      neverTwice,    // supervisors ignore their lease
		"lease-wait": neverTwice,    // the planner does not wait for a lease to lapse
		"adoption":   keepsRunning,
		"capacity":   keepsCapacity,
		"receipts":   keepsChanges, // a change that is sent again is not known for the same
		"versions":   keepsChanges, // an application is written over whatever it is now
		"sweeping":   staysBounded, // old revisions are never deleted
		"reasons":    saysWhy,
	} {
		t.Run(safeguard, func(t *testing.T) {
			t.Setenv("SERVICED_SIM_WITHOUT", safeguard)
			for seed := uint64(1); seed <= 1000; seed++ {
				if _, broken := simulate(t, seed); broken != nil && broken.promise == promise {
					t.Logf("caught by seed %d: %s", seed, broken.detail)
					return
				}
			}
			t.Error("no seed noticed")
		})
	}
}

// weakened is an operation as it would be without the safeguard that is taken out.
func weakened(op coordinator.Op) coordinator.Op {
	switch dir, _ := split(op.Path); {
	case dir == "terms" && op.Kind == coordinator.OpCheck && without("term-check"),
		dir == "blobs" && op.Kind == coordinator.OpDelete && without("sweeping"):
		return coordinator.Check(root+dir, coordinator.AnyVersion)
	case dir == "receipts" && op.Kind == coordinator.OpCreate && without("receipts"):
		op.Path += rand.Text()
	case dir == "apps" && op.Kind == coordinator.OpSet && without("versions"):
		op.Version = coordinator.AnyVersion
	}
	return op
}
