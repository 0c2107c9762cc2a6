//go:build !linux

package mesh

import (
	"syscall"
	"time"
)

// sendState knows nothing here, which leaves a connection with outstanding data to the system's own timeout.
func sendState(syscall.Conn) (outstanding bool, unanswered time.Duration) { return false, 0 }
