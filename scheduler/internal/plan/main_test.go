package plan

import (
	"flag"
	"os"
	"testing"
)

// TestMain has CI try the same histories each time, so that a change is not failed for a rare fault
// that was there before it. Elsewhere each run tries new ones.
func TestMain(m *testing.M) {
	if os.Getenv("CI") == "true" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}
