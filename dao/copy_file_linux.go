package dao

import (
	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// shedPages unloads what has been read through the file's mapping, which would otherwise count as the master's memory for good.
func shedPages(db *bolt.DB) {
	_ = db.View(func(tx *bolt.Tx) error {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, db.Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED) // it is only advice
		return nil
	})
}
