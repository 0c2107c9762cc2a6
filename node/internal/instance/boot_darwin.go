package instance

import "golang.org/x/sys/unix"

// On macOS this clock counts through sleep.
const bootClock = unix.CLOCK_MONOTONIC_RAW

func bootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }
