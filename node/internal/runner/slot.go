package runner

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"serviced/domain"
	"serviced/node/internal/backoff"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

type slotID struct {
	runtime domain.Runtime
	key     string
}

// keyShape also keeps a key from naming anything but a directory of its own.
var keyShape = regexp.MustCompile(`^\w[\w.-]{0,150}-\d+-\d+$`)

func validKey(key string) bool { return keyShape.MatchString(key) }

// slot is what the loop knows of an assignment, or of the remains of one. Times are on the boot clock.
type slot struct {
	slotID
	// place is the service and index, which its runs on this host share. Serial orders them.
	place  string
	serial int64

	assignment *domain.Assignment // nil if it is not in the work
	deadline   time.Duration      // of its lease

	spec     *domain.InstanceSpec
	fetched  bool // its image was there when last asked for
	launched bool // its spec is on disk
	hasDir   bool

	unit       *driver.Unit // nil if it has none
	upSince    time.Duration
	status     instance.Status
	statusPath string // set once its status is followed
	// deadLife is the Life of the last supervisor that is known to be dead.
	deadLife     int
	pauseAsked   *bool // nil until this agent has told its supervisor
	pauseProblem string

	ports      driver.Ports  // of a process
	line       *line         // nil until it is wired
	routesBy   time.Duration // when it stops waiting for routes
	drainingAt time.Duration // when its drain is worth a report
	drained    bool
	// refusal is why the runtime will not start it.
	refusal string
	// starved is why it must not run, and withheld why it may not start, for the sake of its volumes.
	starved, withheld string

	doing   action
	cancel  context.CancelFunc // of that step
	pulling bool
	// changedIn is the survey round in which a step last changed the unit. Only later rounds show the result.
	changedIn int

	// result is a task's. It outlasts its directory, until its assignment has left the known work.
	result *result
	// outOfMemory is set if its supervisor died of that, which the next one cannot know.
	outOfMemory bool
	// failedStarts counts the steps in a row that failed by its own fault, and startFailure is the last one's cause.
	failedStarts int
	startFailure string

	failure  string // of the last step
	attempts backoff.Counter
	deaths   backoff.Counter
	startAt  time.Duration // the earliest next fetch or start
	removeAt time.Duration // the earliest next removal
}

func newSlot(id slotID) *slot {
	cut := max(strings.LastIndexByte(id.key, '-'), 0)
	serial, _ := strconv.ParseInt(strings.TrimPrefix(id.key[cut:], "-"), 10, 64) // a misshapen key is refused later
	return &slot{slotID: id, place: id.key[:cut], serial: serial}
}

func (s *slot) running() bool { return s.unit != nil && s.unit.Running }

// changing reports whether a step under way may change the unit.
func (s *slot) changing() bool {
	return s.doing != actionNone && s.doing != actionFetch && s.doing != actionFill && s.doing != actionDrain
}

func (s *slot) removing() bool { return s.doing == actionRemove || s.doing == actionGiveUp }

func (s *slot) traces() bool { return s.hasDir || s.unit != nil || s.changing() }

func (s *slot) fenced() bool {
	return s.assignment != nil && s.assignment.OnDisconnect == domain.DisconnectFence
}

// precedes reports whether s must be gone before other, of the same place, may start or be called stopped.
// Runs that the leader still wants go on side by side.
func (s *slot) precedes(other *slot) bool {
	return s != other && s.traces() && (s.assignment == nil || s.assignment.Order == domain.OrderStop && s.serial < other.serial)
}

// observe takes in what a survey found, and reports whether the supervisor has died since the last.
func (s *slot) observe(unit *driver.Unit, now time.Duration) (died bool) {
	was := s.running()
	if s.unit = unit; unit != nil && unit.LastWords != "" && s.spec != nil {
		unit.LastWords = instance.NewQuoter(s.spec.Secrets).Quote(unit.LastWords)
	}
	switch {
	case !s.running():
		s.deadLife = s.status.Life
		if unit != nil && unit.Exit != nil {
			s.outOfMemory = unit.Exit.OutOfMemory && s.status.UnderWay != 0
		}
		if was {
			s.fetched = false
			s.startAt = now + s.deaths.Ended(now-s.upSince)
		}
	case !was:
		s.upSince = now
		s.succeed()
	}
	return was && !s.running()
}

// removalGrace lets the supervisor be the one to kill its command, and to say so.
func (s *slot) removalGrace() time.Duration {
	stopSeconds := s.status.StopSeconds
	if s.spec != nil {
		stopSeconds = s.spec.StopSeconds
	}
	return instance.Grace(stopSeconds) + 2*time.Second
}

func (s *slot) succeed() { s.failure, s.attempts, s.failedStarts = "", backoff.Counter{}, 0 }

// leaseOf never lets a fenced assignment run unfenced for want of a length.
func leaseOf(a *domain.Assignment) time.Duration {
	switch {
	case a.OnDisconnect != domain.DisconnectFence:
		return 0
	case a.FenceSeconds <= 0:
		return domain.MinFenceSeconds * time.Second
	default:
		return a.Lease()
	}
}
