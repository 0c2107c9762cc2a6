package runner

import "serviced/domain"

// action is a slow step for one instance. It has at most one under way.
type action string

const (
	actionNone   action = ""
	actionFetch  action = "fetch"      // get its spec and its image
	actionFill   action = "fill"       // make its new volumes
	actionHalt   action = "halt"       // stop it until its volume's disk has room
	actionStart  action = "start"      // start its supervisor
	actionKill   action = "kill"       // end a supervisor that has outstayed its lease
	actionGiveUp action = "give up on" // remove a task that cannot be started, and give it that outcome
	actionDrain  action = "drain"      // wait for public traffic to leave it
	actionRemove action = "remove"     // stop it, and remove every trace
)

// situation is all that decides what to do with one instance.
type situation struct {
	// Of the host.
	workKnown    bool // the work is the coordinator's word, not the cache's
	awaitingWork bool // the agent has just started, and that word may be about to come
	shuttingDown bool

	// Of its runtime.
	surveyed  bool // it has listed its units since the agent started
	reachable bool // it did so when last asked
	usable    bool // it can start units

	// Of its assignment.
	assigned bool
	order    domain.Order
	refused  bool
	unleased bool // it is fenced, and has too little lease left to start
	overdue  bool // it is fenced, its lease is well past, and its command is not known to have ended
	blocked  bool // something is left of an earlier run of the same instance, which is ending

	// Of itself.
	traces   bool // it has a directory or a unit, or a step under way may give it one
	launched bool // it has been started on this host before
	ready    bool // there is nothing to fetch
	unfilled bool // it has a volume that may not exist yet
	starved  bool // it writes to a disk that is about to be full
	finished bool // it is a task, and has an outcome
	hopeless bool // it is a task, and has failed to start too often
	running  bool // its supervisor is
	serving  bool // public traffic may reach it, and has not been given time to leave
	resting  bool // it is waiting out a back-off before the next start, for routes before the first, or for its volumes to be free
	stuck    bool // it is waiting out a back-off before the next removal
}

// ending reports whether nothing of the instance should be left.
// Being absent from a cached work is no reason: the cache may be behind.
func (s situation) ending() bool {
	if !s.assigned {
		return s.workKnown || s.shuttingDown
	}
	return s.order == domain.OrderStop || s.refused || s.shuttingDown
}

// ended reports whether nothing of the instance is left, for certain.
func (s situation) ended() bool { return s.ending() && s.surveyed && !s.traces && !s.blocked }

// draining reports whether the stop of the instance should wait. The fence waits for nothing.
func (s situation) draining() bool {
	return s.ending() && s.running && s.serving && !s.overdue && !s.finished
}

// wanted reports whether the instance should be started, were it not running.
func (s situation) wanted() bool {
	return s.assigned && s.order == domain.OrderRun && !s.ending() && (s.workKnown || s.launched && !s.awaitingWork)
}

// held reports whether the instance should be made ready to start, and no more.
func (s situation) held() bool { return s.assigned && s.order == domain.OrderHold && !s.ending() }

// decide returns the next step for an instance that has none under way.
func decide(s situation) action {
	switch {
	case !s.reachable:
		return actionNone
	case s.draining():
		return actionDrain
	case s.ending() && s.traces && !s.stuck:
		return actionRemove
	case s.finished:
		return actionNone
	case s.hopeless && !s.running && (s.wanted() || s.held()):
		if s.stuck {
			return actionNone
		}
		return actionGiveUp
	case s.running && s.overdue && !s.stuck:
		return actionKill
	case s.running && s.starved && !s.stuck:
		return actionHalt
	case s.running, !s.usable, s.resting:
		return actionNone
	case !s.ready && (s.wanted() || s.held() && s.workKnown):
		return actionFetch
	case !s.wanted(), s.blocked, s.unleased, s.starved:
		return actionNone
	case s.unfilled:
		return actionFill
	default:
		return actionStart
	}
}
