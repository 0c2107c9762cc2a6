package diskfile

import (
	"errors"
	"strings"
	"syscall"
)

const (
	leastBytes  = 100 << 20
	leastShare  = 50 // of a small disk, one part in so many
	leastInodes = 100
)

// Lack says what the disk of a path has run out of, or nearly. It is empty if there is room, or if that cannot be told.
// It gives no figure, so that it stays the same while the disk stays full.
func Lack(path string) string {
	var stat syscall.Statfs_t
	if syscall.Statfs(path, &stat) != nil || stat.Blocks == 0 || stat.Bsize == 0 {
		return ""
	}
	switch {
	case stat.Bavail < min(leastBytes/uint64(stat.Bsize), stat.Blocks/leastShare):
		return "space"
	case stat.Files > 0 && stat.Ffree < min(leastInodes, stat.Files/leastShare):
		return "inodes"
	default:
		return ""
	}
}

// IsFull reports whether a write failed for want of room, also if it was another program's and only its words are known.
func IsFull(err error) bool {
	return errors.Is(err, syscall.EDQUOT) || err != nil && strings.Contains(err.Error(), syscall.ENOSPC.Error())
}
