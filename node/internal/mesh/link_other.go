//go:build !linux

package mesh

import (
	"net"
	"time"
)

// sendState knows nothing here, which leaves a connection with outstanding data to the system's own timeout.
func sendState(*net.TCPConn) (outstanding bool, unanswered time.Duration) { return false, 0 }
