package coordinator

// task is something to read again: a dir's list or one child. It is never run twice at once.
// Tickets order the requests for tasks against the calls of Settle; 0 means none.
type task struct {
	dir   *followedDir
	child *followedChild // nil for the dir's list

	wanted  uint64 // the oldest request that no read has begun to serve
	serving uint64 // the oldest request that the read in progress serves
}

// firstTicket is that of a full load, which every Settle waits for.
const firstTicket = 1

// backlog is a queue of tasks that knows when all those asked for before some moment are done,
// however many have been asked for since.
type backlog struct {
	queue  []*task
	ticket uint64         // what a request made now gets
	open   map[uint64]int // how many unfinished requests hold each ticket
}

func newBacklog() backlog { return backlog{ticket: firstTicket, open: map[uint64]int{}} }

// request asks for a run of t that begins after now.
func (b *backlog) request(t *task, ticket uint64) {
	switch {
	case t.wanted == 0 && t.serving == 0:
		b.queue = append(b.queue, t)
	case t.wanted > ticket:
		b.release(t.wanted)
	case t.wanted != 0:
		return
	}
	t.wanted = ticket
	b.open[ticket]++
}

// begin takes the next task, or returns nil.
func (b *backlog) begin() *task {
	if len(b.queue) == 0 {
		b.queue = nil
		return nil
	}
	t := b.queue[0]
	b.queue = b.queue[1:]
	t.serving, t.wanted = t.wanted, 0
	return t
}

// finish ends a run of t, and reports whether that was the last to hold its ticket.
func (b *backlog) finish(t *task) bool {
	ticket := t.serving
	t.serving = 0
	if t.wanted != 0 {
		b.queue = append(b.queue, t)
	}
	b.release(ticket)
	return b.open[ticket] == 0
}

func (b *backlog) release(ticket uint64) {
	if b.open[ticket]--; b.open[ticket] == 0 {
		delete(b.open, ticket)
	}
}

// cut returns a ticket that covers every request so far and no later one.
func (b *backlog) cut() uint64 {
	b.ticket++
	return b.ticket - 1
}

func (b *backlog) clearedThrough(ticket uint64) bool {
	for open := range b.open {
		if open <= ticket {
			return false
		}
	}
	return true
}
