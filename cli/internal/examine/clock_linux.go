package examine

import "golang.org/x/sys/unix"

// unsynchronised is false if the kernel does not say.
func unsynchronised() bool {
	state, err := unix.Adjtimex(&unix.Timex{}) // with no mode, it only reads
	return err == nil && state == unix.TIME_ERROR
}
