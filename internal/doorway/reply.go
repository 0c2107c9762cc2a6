package doorway

import (
	"net/http"
	"sync/atomic"
	"time"
)

// pieceBytes is how much of a reply a client must take within the time for a stall.
const pieceBytes = 256 << 10

// impatient gives up on a client that has stopped reading. It has a deadline only
// while it writes, since in HTTP/2 one that passes also ends a stream that is merely quiet.
type impatient struct {
	http.ResponseWriter
	control *http.ResponseController
	stall   time.Duration
	// relieved is set once the handler has set a deadline of its own.
	relieved atomic.Bool
}

func (w *impatient) arm()    { w.deadline(time.Now().Add(w.stall)) }
func (w *impatient) disarm() { w.deadline(time.Time{}) }

func (w *impatient) deadline(at time.Time) {
	if !w.relieved.Load() {
		_ = w.control.SetWriteDeadline(at) // it fails only if the client has gone
	}
}

func (w *impatient) Write(p []byte) (written int, err error) {
	defer w.disarm()
	for {
		w.arm()
		n, err := w.ResponseWriter.Write(p[written:min(written+pieceBytes, len(p))])
		if written += n; err != nil || written == len(p) {
			return written, err
		}
	}
}

// FlushError, SetWriteDeadline and Unwrap are for http.ResponseController.
func (w *impatient) FlushError() error {
	w.arm()
	defer w.disarm()
	return w.control.Flush()
}

func (w *impatient) SetWriteDeadline(at time.Time) error {
	w.relieved.Store(true)
	return w.control.SetWriteDeadline(at)
}

func (w *impatient) Unwrap() http.ResponseWriter { return w.ResponseWriter }
