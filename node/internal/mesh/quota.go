package mesh

import (
	"log/slog"
	"sync/atomic"
	"syscall"
	"time"
)

// warnEvery keeps a flood out of the log.
const warnEvery = time.Minute

// The parts of a gateway's descriptors that bound each kind of public connection, as in one in 16. A client takes up
// to five, a link one, and one that reaches an instance of this host up to two, which leaves over a quarter to services.
const (
	ClientShare  = 16
	LinkShare    = 8
	arrivalShare = 8
)

// A Quota bounds one kind of public connection, so that those leave descriptors for the traffic between services.
type Quota struct {
	Limit  int64
	what   string
	log    *slog.Logger
	used   atomic.Int64
	warned atomic.Int64
}

// NewQuota allows one connection for each share of the descriptors that the process may have.
func NewQuota(what string, share int64, log *slog.Logger) *Quota {
	files := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)
	return &Quota{Limit: int64(min(files.Cur, 1<<30)) / share, what: what, log: log}
}

// Take reports whether there is room for one more, which must then be given back.
func (q *Quota) Take() bool {
	if q.used.Add(1) <= q.Limit {
		return true
	}
	q.Give()
	if last, now := q.warned.Load(), time.Now().UnixNano(); time.Duration(now-last) >= warnEvery && q.warned.CompareAndSwap(last, now) {
		q.log.Warn("refusing "+q.what+"; for more, raise the agent's limit on open files and start a new gateway", "limit", q.Limit)
	}
	return false
}

// Give undoes a Take.
func (q *Quota) Give() { q.used.Add(-1) }

// Used is how many are taken.
func (q *Quota) Used() int64 { return q.used.Load() }
